def test_labels_and_units_reach_every_page(app):
    app.open("data").click("Labels and units")
    for box, words in (("Label of price", "Value"), ("Unit of price", "£"), ("Label of grade", "Finish")):
        app.page.get_by_role("textbox", name=box).fill(words)
        app.page.keyboard.press("Enter")
        app.settle()
    for page, clicks in {
        "Explore": (None, "Importance"),
        "Audit": (None, "Is it stable?"),
        "What-if": (None,),
        "SVM": (None,),
        "Share": (None,),
    }.items():
        app.go(page)
        for label in clicks:
            shown = (app.click(label) if label else app).page.locator("body").inner_text()
            assert "Finish" in shown
            assert [old for old in ("$", "Grade", "Price") if old in shown] == [], (page, label)
