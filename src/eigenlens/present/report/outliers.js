const map = data.map;
const ratiosOf = (at) => [map.t2[at] / map.limits[0], map.q[at] / map.limits[1]];
const ratioOf = (at) => Math.max(...ratiosOf(at));
let chosenPoint = -1;

async function drawMap() {
  const every = map.rows.map((_, at) => at);
  const outliers = every.filter((at) => ratioOf(at) > 1).sort((one, other) => ratioOf(other) - ratioOf(one));
  const logs = [0, 1].map((side) => outliers.some((at) => ratiosOf(at)[side] > 10));
  const [t2, q] = [map.t2, map.q].map((line, side) => line.map((value) => Math.max(value, logs[side] * 1e-3 * map.limits[side])));
  const [x, y] = map.alone ? [picked(numbers, map.rows), t2] : [t2, q];
  const size = every.length > 500 ? 5 : 8;
  const trace = (name, places, marker) => ({
    key: name && [name, marker.symbol ? "◆" : "●", marker.color], x: picked(x, places), y: picked(y, places), customdata: picked(map.rows, places), mode: "markers",
    hoverinfo: "text", hovertext: places.map((at) => plain(rowName(map.rows[at]))), marker: { size, opacity: 0.8, ...marker },
  });
  const traces = [
    trace("within the control limits", every.filter((at) => ratioOf(at) <= 1), { color: colours[0] }),
    trace("outliers", outliers, { color: alarm, symbol: "diamond", size: size + 1 }),
    trace("", chosenPoint < 0 ? [] : [chosenPoint], { symbol: "circle-open", color: ink, size: 18, line: { width: 2.5 } }),
    // An unseen point leaves room beyond the limits.
    { x: [map.alone ? x[0] : 1.05 * map.limits[0]], y: [1.05 * map.limits[map.alone ? 0 : 1]], mode: "markers", hoverinfo: "skip", marker: { opacity: 0 } },
  ];
  const limit = (along, across, value) => ({
    type: "line", [`${along}0`]: value, [`${along}1`]: value, [`${across}ref`]: "paper", [`${across}0`]: 0, [`${across}1`]: 1,
    line: { color: alarm, dash: "dash", width: 1.2 },
  });
  const scale = (side) => ({ showgrid: false, ...(logs[side] ? { type: "log", dtick: 1 } : {}) });
  const t2Axis = axis("T²: distance along the components", scale(0));
  await draw("outlier-plot", traces, {
    height: isNarrow() ? 340 : 420,
    shapes: map.alone ? [limit("y", "x", map.limits[0])] : [limit("x", "y", map.limits[0]), limit("y", "x", map.limits[1])],
    xaxis: map.alone ? axis("Row", { showgrid: false, zeroline: false }) : t2Axis,
    yaxis: map.alone ? t2Axis : axis("Q: squared distance from them", scale(1)),
  });
  const plot = byId("outlier-plot");
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({ points }) => chooseRow(points[0].customdata));
  showNames("outlier-plot", outliers.slice(0, 8).map((at) => ({ text: rows.names[map.rows[at]], point: [x[at], y[at]], clear: 11 })));
}

function chooseRow(row) {
  chosenPoint = map.rows.indexOf(row);
  const [t2, q] = ratiosOf(chosenPoint);
  const state = Math.max(t2, q) > 1 ? "is an outlier" : "is within the control limits";
  const ratio = Number(Math.max(t2, q).toPrecision(3)).toLocaleString("en");
  const most = Math.max(map.contributions[chosenPoint][0][1], 0.1);
  const parts = map.contributions[chosenPoint].map(([column, percent]) => {
    const bar = element("i", "");
    bar.style.width = `${(100 * percent) / most}%`;
    const part = element("div", element("span", element("bdi", map.columns[column])), bar, element("span", `${percent.toFixed(percent < 10 ? 1 : 0)}%`));
    part.className = "part";
    return part;
  });
  const words = ` ${state}: ${q > t2 ? "Q" : "T²"} is ${ratio} times its limit. These columns contribute most to it:`;
  byId("contributions").className = "chosen";
  byId("contributions").replaceChildren(element("p", element("strong", rowName(row)), words), ...parts);
  return drawMap();
}

if (map) {
  for (const button of document.querySelectorAll("button[data-row]")) {
    button.addEventListener("click", () => {
      chooseRow(Number(button.dataset.row));
      byId("contributions").scrollIntoView({ block: "nearest" });
    });
  }
  keepDrawn("outlier-plot", drawMap);
}
