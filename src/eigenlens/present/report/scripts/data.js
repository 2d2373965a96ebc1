// Unpack the page's data, as packed_arrays.py wrote it, and Plotly with it.

const ARRAYS = { u1: Uint8Array, u4: Uint32Array, f4: Float32Array, f8: Float64Array };

async function inflated({ packed, bytes }) {
  const text = atob(bytes);
  const octets = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) octets[at] = text.charCodeAt(at);
  const content = new Response(new Response(octets).body.pipeThrough(new DecompressionStream("deflate")));
  if (!ARRAYS[packed]) return content[packed]();
  const planes = new Uint8Array(await content.arrayBuffer());
  const size = ARRAYS[packed].BYTES_PER_ELEMENT;
  const count = planes.length / size;
  const joined = new Uint8Array(planes.length);
  for (let plane = 0; plane < size; plane++) {
    for (let at = 0; at < count; at++) joined[at * size + plane] = planes[plane * count + at];
  }
  return new ARRAYS[packed](joined.buffer);
}

function unpack(node) {
  return Promise.all(Object.entries(node).map(async ([key, value]) => {
    if (value?.packed) node[key] = await inflated(value);
    else if (value && typeof value === "object") await unpack(value);
  }));
}

const data = JSON.parse(byId("data").textContent);
await unpack(data);
document.head.append(element("script", {}, data.plotly));
const { rows } = data;
const { colours, grey, ink, alarm } = data.look;
