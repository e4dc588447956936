from streamlit.testing.v1 import AppTest


def two_numbers():
    """Editing `a` also sets `b`, as a sign does the selected feature. 13 is refused."""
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
        bound(st.number_input, name, key=name, value=value, change=lambda new, n=name: change(n, new), step=1)


def report(app, **values):
    for key, value in values.items():
        app.number_input(key).set_value(value)
    return [widget.value for widget in app.run().number_input]


def test_a_late_report_of_an_overwritten_value_undoes_nothing_but_a_real_return_does():
    app = AppTest.from_function(two_numbers, default_timeout=60).run()
    assert report(app, a=5) == [5, 5, 0]
    assert report(app, b=0, c=1) == [5, 5, 1]
    assert report(app, b=0) == [5, 0, 1]


def test_a_refused_value_goes_back_and_leaves_a_message():
    app = AppTest.from_function(two_numbers, default_timeout=60).run()
    assert report(app, a=13, c=2) == [0, 0, 2]
    assert str(app.session_state.viewer.notice) == "Not 13."
