"""Finds what makes a drawn chart unreadable: text over text, text cut off, and a plot squeezed small."""

_FAULTS = """(least) => {
  const faults = [];
  // The corners of each line of a text, on the screen. A line's box is taller than its letters.
  const outlines = (text) => {
    const lines = [...text.querySelectorAll("tspan.line")];
    return (lines.length ? lines : [text]).filter(line => line.textContent.trim()).map(line => {
      const spaces = line.textContent.length - line.textContent.trimStart().length;
      let {x, y, width, height} = line.getBBox();
      [x, width] = [x + 3 * spaces + 0.5, width - 3 * spaces - 1];
      const corners = [[0, 0.2], [1, 0.2], [1, 0.85], [0, 0.85]].map(([across, down]) =>
        new DOMPoint(x + across * width, y + down * height).matrixTransform(text.getScreenCTM()));
      return {text, words: line.textContent, corners};
    });
  };
  const apart = (one, other) => one.some((corner, index) => {
    const next = one[(index + 1) % 4];
    const side = point =>
      (next.x - corner.x) * (point.y - corner.y) - (next.y - corner.y) * (point.x - corner.x);
    return other.every(point => side(point) <= 0);
  });
  for (const chart of document.querySelectorAll(".js-plotly-plot")) {
    if (!chart.checkVisibility()) continue;
    const name = chart.closest("[class*=st-key-]")?.className.match(/st-key-(\\S+)/)[1] ?? chart.ariaLabel;
    const frame = chart.querySelector(".main-svg").getBoundingClientRect();
    const shown = [...chart.querySelectorAll(".main-svg text")].filter(text =>
      !text.closest(".hoverlayer")
      && getComputedStyle(text).display !== "none" && text.style.opacity !== "0");
    const found = shown.flatMap(outlines);
    const toolbar = chart.querySelector(".modebar")?.getBoundingClientRect();
    if (toolbar?.width) {
      const {left, right, top, bottom} = toolbar;
      const corners = [[left, top], [right, top], [right, bottom], [left, bottom]].map(([x, y]) => ({x, y}));
      const under = found.find(each => each.text.closest(".legend")
        && !apart(each.corners, corners) && !apart(corners, each.corners));
      if (under) faults.push(`${name}: the toolbar covers "${under.words}"`);
    }
    found.forEach((one, index) => {
      if (one.corners.some(({x, y}) =>
          x < frame.left - 1 || x > frame.right + 1 || y < frame.top - 1 || y > frame.bottom + 1)) {
        faults.push(`${name}: "${one.words}" is cut off`);
      }
      if (/[$€£][−-]/.test(one.words)) faults.push(`${name}: "${one.words}" has its minus inside`);
      for (const other of found.slice(0, index)) {
        if (one.text !== other.text
            && !apart(one.corners, other.corners) && !apart(other.corners, one.corners)) {
          faults.push(`${name}: "${one.words}" overlaps "${other.words}"`);
        }
      }
    });
    const {w, h} = chart._fullLayout._size;
    if (w < least || h < Math.min(least, 0.3 * chart._fullLayout.height)) {
      faults.push(`${name}: the plot is only ${Math.round(w)} by ${Math.round(h)}`);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}"""


# What stands beside the sidebar without scrolling. An icon's ligature is no word.
_FIRST_SCREEN = """() => {
  const left = document.querySelector("[data-testid=stSidebar]").getBoundingClientRect().right;
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
  const note = (element, text, box) => {
    const style = getComputedStyle(element);
    const words = text.split(/\\s+/).filter(word => /[\\p{L}\\d]/u.test(word));
    const seen = element.checkVisibility({visibilityProperty: true, opacityProperty: true})
      && element.getBoundingClientRect().width > 1 && box.left >= left && box.top < innerHeight;
    if (seen && !style.fontFamily.includes("Material")) {
      found.push(...words.map(word => [word, parseFloat(style.fontSize)]));
    }
  };
  for (const range = new Range(); texts.nextNode();) {
    range.selectNode(texts.currentNode);
    note(texts.currentNode.parentElement, texts.currentNode.data, range.getBoundingClientRect());
  }
  for (const box of document.querySelectorAll("input[role=combobox]")) {
    note(box, box.value, box.getBoundingClientRect());
  }
  const chart = document.querySelector(".st-key-curves .main-svg").getBoundingClientRect();
  const area = chart.width * (Math.min(chart.bottom, innerHeight) - chart.top);
  return [found, area / ((innerWidth - left) * innerHeight)];
}"""

# Milliseconds from a click until the frame after a new main chart shows and until the run has ended, and the
# number of blank frames.
TIMED_CLICK = """async button => {
    const data = () => {
        const chart = document.querySelector('.st-key-curves .js-plotly-plot');
        return chart?.querySelector('.trace')?.checkVisibility({visibilityProperty: true}) && chart.data;
    };
    let blank = 0;
    const frame = async () => {
        await new Promise(requestAnimationFrame);
        blank += ![...document.querySelectorAll('.st-key-curves .trace')].some(
            trace => trace.checkVisibility({visibilityProperty: true}));
    };
    const until = async done => {
        while (!done()) await frame();
        await frame();
        return performance.now() - start;
    };
    const app = document.querySelector('[data-testid=stApp]'), before = data(), start = performance.now();
    button.click();
    const chart = await until(() => data() && data() !== before);
    return [chart, await until(() => app.dataset.testScriptState === 'notRunning'), blank];
}"""


def first_screen(page):
    """Explore's words, the least size of their type in pixels, and the chart's share of the area."""
    found, share = page.evaluate(_FIRST_SCREEN)
    return [word for word, _ in found], min(size for _, size in found), share


def chart_faults(page, least=160):
    """For every chart on a Playwright page. `least` is the smallest width and height of a plot, in pixels."""
    assert page.locator(".js-plotly-plot").count()
    return page.evaluate(_FAULTS, least)
