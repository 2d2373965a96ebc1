const ruler = document.createElement("canvas").getContext("2d");
const WAYS = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Those names that find room, in the order given. An arrow's name prefers to lie beyond its tip.
function placedNames(names, size, obstacles) {
  const taken = [];
  return names.flatMap(({ text, spot, tail, strong, clear = 5 }) => {
    const font = `${strong ? "bold 12px" : "10px"} ${FONT}`;
    ruler.font = font;
    const half = [ruler.measureText(text).width / 2 + 1, strong ? 9 : 7.5];
    const away = tail ? spot.map((own, side) => own - tail[side]) : [0, 0];
    const options = (strong ? [clear, clear + 10] : [clear]).flatMap((gap) => WAYS.map((way) => {
      const centre = way.map((step, side) => spot[side] + step * (half[side] + gap - (way[1] ? 3 : 0)));
      const near = (other, reach) => centre.every((own, side) => Math.abs(own - other[side]) < half[side] + reach[side]);
      const inside = centre.every((own, side) => own > half[side] && own < size[side] - half[side]);
      const along = (way[0] * away[0] + way[1] * away[1]) / Math.hypot(...away, 1e-9) / Math.hypot(...way);
      const cost = gap / 8 + Math.sqrt(obstacles.filter((other) => near(other, [2, 1])).length) - 2 * along;
      return { centre, half, cost: inside && !taken.some((box) => near(box.centre, box.half)) ? cost : Infinity };
    }));
    const best = options.reduce((one, other) => (other.cost < one.cost ? other : one));
    if (best.cost === Infinity) return [];
    taken.push(best);
    return [shape("text", { x: best.centre[0], y: best.centre[1], class: strong ? "strong" : "", style: `font: ${font}` }, text)];
  });
}

function arrowShape({ tail, spot }) {
  const angle = Math.atan2(spot[1] - tail[1], spot[0] - tail[0]);
  const barb = (turn) => [spot[0] - 8 * Math.cos(angle + turn), spot[1] - 8 * Math.sin(angle + turn)];
  return shape("path", { d: `M${tail}L${spot}M${barb(0.35)}L${spot}L${barb(-0.35)}Z` });
}

// Names and arrows lie on a sheet over the plot, which is far quicker than Plotly's annotations.
function showNames(id, names) {
  const plot = byId(id);
  const place = () => {
    plot.querySelector(".names")?.remove();
    if (!names.length) return;
    const axes = [plot._fullLayout.xaxis, plot._fullLayout.yaxis];
    const size = axes.map((each) => each._length);
    const pixels = (point) => point && point.map((value, side) => axes[side].d2p(value));
    const all = names.map((name) => ({ ...name, spot: pixels(name.point), tail: pixels(name.tail) }));
    const arrows = all.filter((name) => name.tail);
    const shafts = arrows.flatMap(({ tail, spot }) => Array.from({ length: 25 }, (_, step) => tail.map((own, side) => own + ((spot[side] - own) * step) / 25)));
    const texts = placedNames(all, size, [...all.map((name) => name.spot), ...shafts]);
    const style = `left: ${axes[0]._offset}px; top: ${axes[1]._offset}px`;
    plot.querySelector(".main-svg").after(shape("svg", { class: "names", width: size[0], height: size[1], style }, ...arrows.map(arrowShape), ...texts));
  };
  plot.removeAllListeners("plotly_relayout");
  plot.on("plotly_relayout", place);
  place();
}
