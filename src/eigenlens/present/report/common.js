const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { colours, grey, ink, alarm } = data.look;
const FAINT = "#e8eaec";
const FONT = getComputedStyle(document.body).fontFamily;

// Plotly reads a little HTML in every label.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const figure = (value) => Number(value.toPrecision(4)).toLocaleString("en", { maximumSignificantDigits: 4 });
const isNarrow = () => document.querySelector("main").clientWidth < 560;
const picked = (values, places) => places.map((at) => values[at]);

function unpacked(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function element(tag, text, ...children) {
  const made = document.createElement(tag);
  made.append(text, ...children);
  return made;
}

function axis(title, more) {
  return {
    title: { text: plain(title), standoff: 8, font: { size: isNarrow() ? 11 : 13 } },
    gridcolor: FAINT, zerolinecolor: "#b9bec3", exponentformat: "power", ...more,
  };
}

// The legend is a list above the plot, which wraps on a phone and can be read aloud.
function showKey(list, traces) {
  if (!list?.classList.contains("legend")) return;
  list.replaceChildren(...traces.filter((trace) => trace.key).map(({ key: [name, sign, colour] }) => {
    const mark = element("span", sign);
    mark.style.color = colour;
    mark.ariaHidden = true;
    return element("li", mark, element("bdi", name));
  }));
}

function draw(id, traces, layout) {
  const touch = matchMedia("(pointer: coarse)").matches;
  const whole = {
    width: byId(id).clientWidth,
    font: { family: FONT, size: 12, color: ink },
    margin: { l: 64, r: 10, t: 8, b: 44 }, // Plotly would draw several times to find them
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: grey, font: { color: ink }, align: "left" },
    dragmode: touch ? false : "zoom", // a finger must scroll the page
    ...layout,
  };
  showKey(byId(id).previousElementSibling, traces);
  return Plotly.react(id, traces, whole, {
    displayModeBar: false, typesetMath: false, scrollZoom: false, showTips: false,
  });
}

// Draw now, and again whenever the page changes width.
function keepDrawn(id, redraw) {
  let width = byId(id).clientWidth;
  redraw();
  addEventListener("resize", () => {
    if (width !== (width = byId(id).clientWidth)) redraw();
  });
}

for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
