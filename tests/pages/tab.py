"""A browser tab without a browser, for tests of many clicks.

It keeps and reports its widgets' values as Streamlit's front end does. In particular, a widget in a closed
menu takes no value from the server, and goes on reporting the one that it had.
"""

from pathlib import Path
from typing import Any, NamedTuple

from streamlit.proto.WidgetStates_pb2 import WidgetState, WidgetStates
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Block, Widget

SHELL = Path(__file__).parents[2] / "pages" / "_shell.py"
PAGES = sorted(path.stem for path in SHELL.parent.glob("[a-z]*.py"))

# For each kind of control: the field in which the browser reports it, and that in which the server sets it.
_FIELDS = {
    "selectbox": ("string_value", "raw_value"),
    "radio": ("string_value", "raw_value"),
    "multiselect": ("string_array_value", "raw_values"),
    "button_group": ("string_array_value", "raw_values"),
    "select_slider": ("string_array_value", "raw_value"),
    "date_input": ("string_array_value", "value"),
    "slider": ("double_array_value", "value"),
    "number_input": ("double_value", "value"),
    "text_input": ("string_value", "value"),
    "text_area": ("string_value", "value"),
    "checkbox": ("bool_value", "value"),
    "toggle": ("bool_value", "value"),
    "pagination": ("int_value", "value"),
    "button": ("trigger_value", None),
    "file_uploader": (None, None),
    "popover": ("bool_value", None),
    "expander": ("bool_value", None),
    "tabs": ("string_value", None),
}


class Control(NamedTuple):
    kind: str
    id: str
    label: str
    options: list
    node: Any

    @property
    def key(self):
        return self.id.split("-", 2)[-1].strip()


class Tab:
    def __init__(self, app=None, **query):
        self.app = AppTest.from_file(str(SHELL), default_timeout=300) if app is None else app
        self.app.query_params.update(query)
        self.held, self.open_menus = {}, set()
        self._run()

    @property
    def viewer(self):
        return self.app.session_state["viewer"]

    @property
    def experiment(self):
        return self.viewer.workspace.now.experiment

    def text(self):
        kinds = "markdown", "caption", "title", "subheader", "info", "success", "warning", "error"
        return " ".join(each.value for kind in kinds for each in self.app.get(kind)).replace("\\", "")

    def find(self, name):
        """The control on the screen with this key or label, if there is one."""
        return next(
            (each for each in self.controls if name in (each.key, each.label.replace("\\", ""))), None
        )

    def value(self, name):
        return self.held[self.find(name).id][1]

    def go(self, page):
        self.open_menus.clear()
        self.app.switch_page(f"{page}.py")
        return self._run()

    def use(self, control, value=True):
        """Press a button, open or close a menu, or give a control a value or a file's name and bytes."""
        control = self.find(name := control) if isinstance(control, str) else control
        assert control, f"There is no {name} on the screen: {self.text()}"
        if control.kind == "button":
            return self._run(WidgetState(id=control.id, trigger_value=True))
        if control.kind == "popover":
            self.open_menus = {control.id} if value else set()
        if control.kind == "file_uploader":
            control.node.set_value(value and (*value, ""))
        elif control.id.startswith("$$"):
            self.held[control.id] = control.kind, value
        return self._run()

    def run_again(self):
        return self._run()

    def _run(self, *pressed):
        states = [_state(id, *held) for id, held in self.held.items()]
        files = [box._widget_state for box in self.app.file_uploader]
        self.app._run(WidgetStates(widgets=[*states, *files, *pressed]))
        assert not self.app.exception, "\n".join(
            [self.app.exception[0].value, *self.app.exception[0].stack_trace]
        )
        self.controls, self._drawn = [], set()
        self._mount(self.app._tree, is_seen=True)
        self.held = {id: held for id, held in self.held.items() if id in self._drawn}
        return self

    def _mount(self, node, is_seen):
        if control := _control(node):
            self._drawn.add(control.id)
            if is_seen:
                self._take_value(control)
                if not getattr(node.proto, "disabled", False) and not (
                    control.kind == "popover" and node.proto.popover.disabled
                ):
                    self.controls.append(control)
            is_seen = is_seen and (control.kind != "popover" or control.id in self.open_menus)
        for child in node.children.values() if isinstance(node, Block) else ():
            self._mount(child, is_seen)

    def _take_value(self, control):
        kind, proto = control.kind, control.node.proto
        if kind == "tabs":
            self.held[control.id] = kind, control.options[proto.tab_container.default_tab_index]
        elif kind == "expander":
            self.held[control.id] = kind, proto.expanded
        elif kind == "popover" and proto.popover.id:
            self.held[control.id] = kind, proto.popover.open
            self.open_menus = (self.open_menus - {control.id}) | (
                {control.id} if proto.popover.open else set()
            )
        elif field := _FIELDS[kind][1]:
            if proto.set_value:
                self.held[control.id] = kind, _field(proto, field)
            elif control.id not in self.held:
                default = _field(proto, "default")
                if control.options and default is not None:
                    many = isinstance(default, list)
                    default = (
                        [control.options[int(at)] for at in default] if many else control.options[default]
                    )
                self.held[control.id] = kind, default


def _control(node):
    if node.type == "popover":
        menu = node.proto.popover
        return Control("popover", menu.id or menu.label, menu.label, [], node)
    if node.type == "expander" and node.proto.id:
        return Control("expander", node.proto.id, node.proto.label, [], node)
    if node.type == "tab_container" and node.proto.tab_container.id:
        return Control(
            "tabs", node.proto.tab_container.id, "", [tab.label for tab in node.children.values()], node
        )
    if isinstance(node, Widget) and node.type != "download_button":
        assert node.type in _FIELDS, f"Say in _FIELDS how a browser reports a {node.type}."
        return Control(
            node.type, node.id, getattr(node.proto, "label", ""), list(getattr(node, "options", ())), node
        )
    return None


def _field(proto, name):
    value = getattr(proto, name)
    if hasattr(value, "extend"):
        return list(value)
    return None if proto.DESCRIPTOR.fields_by_name[name].has_presence and not proto.HasField(name) else value


def _state(id, kind, value):
    return WidgetState(id=id, **{_FIELDS[kind][0]: {"data": value} if isinstance(value, list) else value})
