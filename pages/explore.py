import streamlit as st

from pages import _state as state

st.title("Explore")
st.write(len(state.parts().train))
