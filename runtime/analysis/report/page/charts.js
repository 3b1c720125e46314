// Charts as layers of points. Names reach Vega only as data and as plain titles, never in an expression.

// Okabe and Ito's colours, which stay distinct for colour-blind readers.
const CHAIN_COLOURS = ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#8a7d00', '#555555', '#7b3294'];
const BLUE = CHAIN_COLOURS[0];
const LIGHT = '#8fbfdc';
const DARK = '#1d2430';
const RED = '#d7191c';

const chainColour = chain => CHAIN_COLOURS[chain % CHAIN_COLOURS.length];
const finite = values => values.filter(Number.isFinite);

// A layer is a Vega mark type, points with x, y, x2, y2, text or label, and constant properties.
const layer = (type, points, style) => ({type, points, style});
const line = (points, stroke, style) => layer('line', points, {stroke, strokeWidth: 1.5, ...style});
const dots = (points, fill, style) => layer('symbol', points, {fill, size: 22, ...style});
const rules = (points, stroke, strokeWidth) => layer('rule', points, {stroke, strokeWidth});
const guide = (point, stroke = RED) => layer('rule', [point], {stroke, strokeWidth: 1.2, strokeDash: [5, 3]});

function markOf({type, points, style}, index, clip) {
  const encoding = {};
  for (const [name, value] of Object.entries(style)) encoding[name] = {value};
  for (const [axis, extent] of [['x', 'width'], ['y', 'height']]) {
    if (!(axis in points[0])) Object.assign(encoding, {[axis]: {value: 0}, [axis + '2']: {signal: extent}});
    for (const field of [axis, axis + '2']) {
      if (field in points[0]) encoding[field] = {scale: axis, field};
    }
  }
  // A named place is a band, which a rectangle fills and other marks stand in the middle of.
  for (const axis of ['x', 'y'].filter(each => typeof points[0][each] === 'string')) {
    if (type === 'rect') encoding[axis + '2'] = {...encoding[axis], band: 1};
    else encoding[axis].band = 0.5;
  }
  if ('label' in points[0]) encoding.tooltip = {field: 'label'};
  if ('text' in points[0]) encoding.text = {field: 'text'};
  return {type, clip, interactive: 'label' in points[0], from: {data: 'layer' + index}, encode: {enter: encoding}};
}

// An axis has `names` for its places, or else numbers: from `zero`, in a given `domain`, or by their `log` or `root`.
function scaleOf(name, {names, zero, log, root, domain}, layers) {
  const range = name === 'x' ? 'width' : 'height';
  if (names) return {name, range, type: 'band', padding: 0.25, domain: {data: name + 'Names', field: 'name'}};
  let [low, high] = zero ? [0, 0] : [Infinity, -Infinity];
  for (const point of layers.flatMap(each => each.points)) {
    for (const value of finite([point[name], point[name + '2']])) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) [low, high] = [1, 1];
  if (low === high) [low, high] = log ? [low / 2, high * 2] : zero ? [0, 1] : [low - 0.5, high + 0.5];
  if (zero) high *= 1.04;
  const type = log ? 'log' : root ? 'sqrt' : 'linear';
  return {name, range, type, domain: domain ?? [low, high], zero: false, padding: zero || domain ? 0 : 6};
}

// Powers of ten, with 2 and 5 times each where few of them are in view.
function logTicks([low, high]) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil((last - first + 1) / 8)) {
    for (const digit of high > 500 * low ? [1] : [1, 2, 5]) ticks.push(Number(`${digit}e${power}`));
  }
  return ticks.filter(tick => low <= tick && tick <= high);
}

// Zero, and 1, 2 and 5 times the powers of ten that stand clear of it.
const rootTicks = ([, high], integers) => [0, ...logTicks([Math.max(high / 400, integers ? 1 : 0), high])];

function axisOf({name, domain, type}, {title, names, hidden, integers}, width) {
  const axis = {scale: name, orient: name === 'x' ? 'bottom' : 'left', title, labels: !hidden, ticks: !hidden, grid: !hidden};
  if (names && name === 'y') return {...axis, labelLimit: Math.min(220, width / 3)};
  if (names) {
    const isCrowded = names.length * (7 * Math.max(...names.map(each => each.length)) + 4) > width - 60;
    const upright = {labelAngle: -90, labelAlign: 'right', labelBaseline: 'middle'};
    return {...axis, grid: false, labelOverlap: 'greedy', ...(isCrowded && upright)};
  }
  const format = Math.max(...domain.map(Math.abs)) >= 1e5 && type !== 'log' ? '.12~s' : '.12~g';
  const ticks = {sqrt: rootTicks, log: domain[1] > 10 * domain[0] ? logTicks : niceTicks}[type];
  return {
    ...axis, format, labelOverlap: 'greedy', labelSeparation: 8, labelFlush: name === 'x',
    ...(ticks ? {values: ticks(domain, integers), tickCount: 50} : {tickCount: 5, tickMinStep: integers ? 1 : undefined}),
  };
}

function niceTicks([low, high]) {
  const {step} = vega.bin({extent: [low, high], maxbins: 6});
  return Array.from({length: 8}, (_, k) => (Math.ceil(low / step) + k) * step).filter(tick => tick <= high);
}

function specificationOf({name, x, y, layers, height = 220, chains = []}, width) {
  const legend = chains.length > CHAIN_COLOURS.length ? [] : chains.map(number => `chain ${number}`);
  const scales = [scaleOf('x', x, layers), scaleOf('y', y, layers)];
  return {
    width, height, autosize: {type: 'fit-x', contains: 'padding'}, padding: 4, background: 'white', description: name,
    config: {
      axis: {gridColor: '#eceff3', domainColor: '#99a', tickColor: '#99a', labelFontSize: 11, titleFontSize: 12,
             titleFontWeight: 'normal', titleLimit: 300},
    },
    data: [{name: 'xNames', values: (x.names ?? []).map(name => ({name}))},
           {name: 'yNames', values: (y.names ?? []).map(name => ({name}))},
           ...layers.map((each, index) => ({name: 'layer' + index, values: each.points.map(point => ({...point}))}))],
    scales: [...scales, {name: 'chain', type: 'ordinal', domain: legend, range: CHAIN_COLOURS}],
    axes: [axisOf(scales[0], x, width), axisOf(scales[1], y, width)],
    legends: legend.length > 1
      ? [{stroke: 'chain', orient: 'top', direction: 'horizontal', symbolType: 'stroke', offset: 4, columns: Math.max(1, Math.floor(width / 85))}] : [],
    marks: layers.map((each, index) => markOf(each, index, Boolean(x.domain || y.domain) && each.type !== 'text')),
  };
}

// For each figure: its chart, its Vega view, and the width at which that was drawn.
const drawings = new Map();

async function render(figure) {
  const drawing = drawings.get(figure);
  drawing.view?.finalize();
  drawing.width = figure.clientWidth;
  drawing.view = new vega.View(vega.parse(specificationOf(drawing.chart, drawing.width)), {renderer: 'canvas', container: figure.firstChild});
  drawing.view.addEventListener('click', (event, item) => item?.datum?.label && drawing.chart.onPick?.(item.datum.label));
  await drawing.view.runAsync();
}

const resizes = new ResizeObserver(entries => {
  for (const {target} of entries) {
    const isStale = () => drawings.has(target) && target.clientWidth > 0 && target.clientWidth !== drawings.get(target).width;
    if (isStale()) enqueue(() => isStale() && render(target));
  }
});

function addFrame(figure) {
  const drawing = {};
  add(figure, 'div', {className: 'plot'});
  const caption = add(figure, 'figcaption');
  add(caption, 'span');
  addLink(caption, 'SVG', async () => save(drawing.chart.name, 'svg', await drawing.view.toSVG())).name = 'svg';
  addLink(caption, 'PNG', async () => (await drawing.view.toCanvas(3)).toBlob(blob => save(drawing.chart.name, 'png', blob))).name = 'png';
  drawings.set(figure, drawing);
  resizes.observe(figure);
}

// Draws into a figure, in place of what was there. The chart's name is that of its saved files.
async function draw(figure, chart) {
  const plottable = point => Object.values(point).every(value => typeof value === 'string' || Number.isFinite(value));
  const layers = chart.layers.map(each => ({...each, points: each.points.filter(plottable)})).filter(each => each.points.length > 0);
  if (!drawings.has(figure)) addFrame(figure);
  drawings.get(figure).chart = {...chart, layers};
  figure.querySelector('figcaption span').textContent = chart.caption ?? '';
  await render(figure);
  Object.assign(figure.dataset, {name: chart.name, points: layers.reduce((total, each) => total + each.points.length, 0)});
}

// Figures side by side, as far as there is room.
async function drawRow(parent, charts, narrowest = 380) {
  const row = add(parent, 'div', {className: 'plots'});
  row.style.setProperty('--narrowest', narrowest + 'px');
  const figures = charts.map(() => add(row, 'figure'));
  for (const [k, chart] of charts.entries()) await draw(figures[k], chart);
}

// Empties an element, and frees its figures.
function clear(element) {
  for (const figure of element.querySelectorAll('figure')) {
    drawings.get(figure)?.view.finalize();
    drawings.delete(figure);
    resizes.unobserve(figure);
  }
  element.replaceChildren();
}
