"""One page that works offline, drawn in the browser by Plotly."""
