// Charts as layers of points. Names reach Vega only as data and as plain titles, never in an expression.

// Okabe and Ito's colours, which stay distinct for colour-blind readers.
const CHAIN_COLOURS = ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#8a7d00', '#555555', '#7b3294'];
const BLUE = CHAIN_COLOURS[0];
const DARK = '#1d2430';
const RED = '#d7191c';

const chainColour = chain => CHAIN_COLOURS[chain % CHAIN_COLOURS.length];
const finite = values => values.filter(Number.isFinite);
const ascending = values => Float64Array.from(finite(values)).sort();

// A layer is a Vega mark type, points with x, y, x2 or y2, and constant properties.
const layer = (type, points, style) => ({type, points, style});
const line = (points, stroke, style) => layer('line', points, {stroke, strokeWidth: 1.5, ...style});
const dots = (points, fill, style) => layer('symbol', points, {fill, size: 22, ...style});
const guide = (point, stroke = RED) => layer('rule', [point], {stroke, strokeWidth: 1.5, strokeDash: [5, 3]});

function markOf({type, points, style}, index) {
  const encoding = {};
  for (const [name, value] of Object.entries(style)) encoding[name] = {value};
  for (const [axis, extent] of [['x', 'width'], ['y', 'height']]) {
    if (!(axis in points[0])) Object.assign(encoding, {[axis]: {value: 0}, [axis + '2']: {signal: extent}});
    for (const field of [axis, axis + '2']) {
      if (field in points[0]) encoding[field] = {scale: axis, field};
    }
  }
  if ('label' in points[0]) encoding.tooltip = {field: 'label'};
  return {type, from: {data: 'layer' + index}, encode: {enter: encoding}};
}

function scaleOf(name, options, layers) {
  const range = name === 'x' ? 'width' : 'height';
  if (options.names) return {name, range, type: 'point', padding: 0.6, domain: {data: 'names', field: 'name'}};
  let [low, high] = options.zero ? [0, 0] : [Infinity, -Infinity];
  for (const point of layers.flatMap(each => each.points)) {
    for (const value of finite([point[name], point[name + '2']])) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) [low, high] = [1, 1];
  if (low === high) [low, high] = options.log ? [low / 2, high * 2] : [low - 0.5, high + 0.5];
  const type = options.log && high > 10 * low ? 'log' : 'linear';
  return {name, range, type, domain: [low, high], zero: false, padding: options.zero ? 0 : 6};
}

function axisOf({name, domain}, {title, names, hidden, integers}) {
  const axis = {scale: name, orient: name === 'x' ? 'bottom' : 'left', title, labels: !hidden, ticks: !hidden, grid: !hidden};
  if (names) return {...axis, labelLimit: 220};
  const format = Math.max(...domain.map(Math.abs)) >= 1e5 ? '.8~s' : '.8~g';
  return {...axis, format, tickCount: 5, labelOverlap: 'greedy', labelSeparation: 8, ...(integers && {tickMinStep: 1})};
}

const views = new Map();

// Draws into a figure, in place of what was there. The options of x and y are those of scaleOf() and axisOf().
async function draw(figure, {x, y, layers, height = 220, chains = 0}) {
  const plottable = point => Object.values(point).every(value => typeof value === 'string' || Number.isFinite(value));
  layers = layers.map(each => ({...each, points: each.points.filter(plottable)})).filter(each => each.points.length > 0);
  const legend = Array.from({length: chains > CHAIN_COLOURS.length ? 0 : chains}, (_, chain) => `chain ${chain + 1}`);
  const scales = [scaleOf('x', x, layers), scaleOf('y', y, layers)];
  const specification = {
    width: figure.clientWidth, height, autosize: {type: 'fit-x', contains: 'padding'}, padding: 4,
    description: `${y.title ?? 'Variables'} against ${x.title ?? 'value'}`,
    config: {
      axis: {gridColor: '#eceff3', domainColor: '#99a', tickColor: '#99a', labelFontSize: 11, titleFontSize: 12,
             titleFontWeight: 'normal', titleLimit: 300},
    },
    data: [{name: 'names', values: (y.names ?? []).map(name => ({name}))},
           ...layers.map((each, index) => ({name: 'layer' + index, values: each.points}))],
    scales: [...scales, {name: 'chain', type: 'ordinal', domain: legend, range: CHAIN_COLOURS}],
    axes: [axisOf(scales[0], x), axisOf(scales[1], y)],
    legends: legend.length > 1 ? [{stroke: 'chain', orient: 'top', direction: 'horizontal', symbolType: 'stroke', offset: 4}] : [],
    marks: layers.map(markOf),
  };
  views.get(figure)?.finalize();
  const view = new vega.View(vega.parse(specification), {renderer: 'canvas', container: figure});
  views.set(figure, view);
  await view.runAsync();
  figure.dataset.points = layers.reduce((total, each) => total + each.points.length, 0);
}

// Counts in equal bins, as rectangles. Whole numbers in a short range get a bin each.
function histogram(values, bins = 30) {
  const sorted = ascending(values);
  if (sorted.length === 0) return [];
  let [low, width] = [sorted[0], (sorted.at(-1) - sorted[0]) / bins];
  if (width === 0 || (width <= 2 && sorted.every(Number.isInteger))) [low, width, bins] = [low - 0.5, 1, sorted.at(-1) - low + 1];
  const bars = Array.from({length: bins}, (_, bin) => ({x: low + bin * width, x2: low + (bin + 1) * width, y: 0, y2: 0}));
  for (const value of sorted) bars[Math.min(bins - 1, Math.floor((value - low) / width))].y++;
  return bars;
}

// A curve for each sample, on one grid that leaves out the far tails but covers `whole`, if that is given.
// Whole numbers in a short range get their frequencies; the rest get a Gaussian kernel estimate.
function densities(samples, whole = []) {
  const GRID = 160;
  const all = ascending(samples.flat());
  if (all.length === 0) return [];
  const required = ascending(whole);
  const low = Math.min(vega.quantiles(all, [0.002])[0], required[0] ?? Infinity);
  const high = Math.max(vega.quantiles(all, [0.998])[0], required.at(-1) ?? -Infinity);
  const discrete = low === high || (high - low <= 40 && all.every(Number.isInteger));
  const start = discrete && low < high ? Math.floor(low) : low;
  const step = discrete ? 1 : (high - low) / GRID;
  const cells = Math.round((high - start) / step) + 1;
  return samples.map(finite).map(sample => {
    const shares = new Array(cells).fill(0);
    for (const value of sample) {
      const cell = Math.round((value - start) / step);
      if (cell >= 0 && cell < cells) shares[cell] += 1 / sample.length;
    }
    const width = discrete ? 0 : Math.max(vega.bandwidthNRD(sample) / step, 0.5);
    return shares.map((share, cell) => {
      if (discrete) return {x: start + cell, y: share};
      // Dividing by the kernel's weight within the grid keeps the curve from sagging at a bound.
      let [sum, weight] = [0, 0];
      for (let other = Math.max(0, Math.ceil(cell - 4 * width)); other < Math.min(cells, cell + 4 * width); ++other) {
        const kernel = Math.exp(-0.5 * ((other - cell) / width) ** 2);
        sum += kernel * shares[other];
        weight += kernel;
      }
      return {x: start + cell * step, y: sum / weight / step};
    });
  });
}

// For each chain, how many of its draws fall in each twentieth of the pooled ranks. Ties share their ranks.
function rankHistograms(chains) {
  const BINS = 20;
  const pooled = chains.flatMap((values, chain) => finite(values).map(value => ({value, chain}))).sort((a, b) => a.value - b.value);
  const counts = chains.map(() => new Array(BINS).fill(0));
  for (let first = 0, last = 0; first < pooled.length; first = last) {
    while (last < pooled.length && pooled[last].value === pooled[first].value) ++last;
    const [from, to] = [first, last].map(rank => BINS * rank / pooled.length);
    for (let bin = Math.floor(from); bin < to; ++bin) {
      const share = (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
      for (let k = first; k < last; ++k) counts[pooled[k].chain][bin] += share;
    }
  }
  return counts.map(bins => [...bins, bins.at(-1)].map((y, bin) => ({x: bin / BINS, y})));
}
