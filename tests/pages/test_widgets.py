from streamlit.testing.v1 import AppTest

from tests.pages.tab import Tab


def two_numbers():
    """Editing `a` also sets `b`, which is in a menu. 13 is refused."""
    import streamlit as st

    from pages.controls.widgets import apply_changes, bound
    from upslope.errors import InputError

    numbers = st.session_state.setdefault("numbers", {"a": 0, "b": 0, "c": 0})

    def change(name, value):
        if value == 13:
            raise InputError("Not 13.")
        numbers.update({name: value} | ({"b": value} if name == "a" else {}))

    apply_changes()
    for name, value in numbers.items():
        with st.popover("Menu") if name == "b" else st.container():
            bound(
                st.number_input,
                name,
                key=name,
                value=value,
                change=lambda new, n=name: change(n, new),
                step=1,
            )
    st.toggle("Display")


def numbers_of(tab):
    return list(tab.app.session_state["numbers"].values())


def new_tab():
    return Tab(AppTest.from_function(two_numbers, default_timeout=60))


def test_a_late_report_of_an_overwritten_value_undoes_nothing_but_a_real_return_does():
    tab = new_tab().use("Menu")
    late = dict(tab.held)
    assert numbers_of(tab.use("a", 5)) == [5, 5, 0]
    tab.held |= {id: held for id, held in late.items() if id.endswith("-b")}
    assert numbers_of(tab.use("c", 1)) == [5, 5, 1]
    assert numbers_of(tab.use("b", 0)) == [5, 0, 1]


def test_a_widget_in_a_closed_menu_makes_no_edit_and_opens_with_the_present_value():
    tab = new_tab().use("Menu").use("b", 2).use("Menu", False).use("a", 5)
    assert numbers_of(tab.use("Display").use("Display", False)) == [5, 5, 0]
    assert tab.use("Menu").value("b") == 5
    assert numbers_of(tab.use("Display")) == [5, 5, 0]


def test_a_refused_value_goes_back_and_leaves_a_message():
    tab = new_tab()
    tab.held[tab.find("c").id] = "number_input", 2
    assert numbers_of(tab.use("a", 13)) == [0, 0, 2] and tab.value("a") == 0
    assert str(tab.viewer.notice) == "Not 13."
