"""Everything that the dashboard needs of Streamlit and that its public interface does not offer.

So pyproject.toml allows one minor release of Streamlit. tests/browser/test_serving.py and test_links.py
exercise each function here: run them before allowing another.
"""

from collections.abc import Callable
from typing import Any

from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx


def session_id() -> str:
    return _this_run().session_id


def went_back() -> bool:
    """Whether this run is for the browser's Back or Forward button."""
    return _this_run().is_history_navigation


def drop_upload(file_id: str) -> None:
    run = _this_run()
    run.uploaded_file_mgr.remove_file(run.session_id, file_id)


def is_connected(session: str) -> bool:
    return runtime.get_instance().is_active_session(session)


def session_closer() -> Callable[[], None]:
    """What closes this run's session, later and from the server's own thread."""
    session, state = session_id(), _this_run().session_state

    def close() -> None:
        runtime.get_instance().close_session(session)
        # Streamlit's loop holds the session that it served last, whose widgets' callbacks hold its tables.
        state._state.__init__()

    return close


def expire_downloads() -> None:
    """A file that was generated for a download button is gone after two calls."""
    runtime.get_instance().media_file_mgr.remove_orphaned_files()


def _this_run() -> Any:
    context = get_script_run_ctx()
    assert context is not None, "Only a page's run has a session."
    return context
