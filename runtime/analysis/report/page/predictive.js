// Predictive checks of each observed variable. The data are dark and their replicates light.

const overlaid = curves => curves.map(
  (points, k) => k < curves.length - 1 ? line(points, LIGHT, {strokeWidth: 0.8}) : line(points, DARK, {strokeWidth: 2.5}));

// Whether the upper tail is much longer than the lower, as for values that vary by factors.
function isSkewed(sorted) {
  const [low, median, high] = [0.05, 0.5, 0.95].map(probability => quantileOf(sorted, probability));
  return high > 5 * low && high - median > 2 * (median - low);
}

function densityOverlay({name, dataSets, atoms}, log) {
  const curves = dataDensities(log ? dataSets.map(values => values.map(Math.log)) : dataSets);
  return {
    name: `replicates of ${name}`, x: {title: name, log}, y: {title: log ? 'density of the log' : 'density', zero: true}, height: 260,
    caption: 'The dark line of the data should look like one of the light replicates.' +
      (atoms.length > 0 ? ` Values of exactly ${atoms.join(' or ')} are left out here, and counted below.` : ''),
    layers: overlaid(curves.map(points => points.map(({x, y}) => ({x: log ? Math.exp(x) : x, y})))),
  };
}

function survivalOverlay({name, replicates, survival, censored}, log) {
  const curves = replicates.map(ascending).map(sorted => [...sorted].flatMap(
    (x, k) => k % Math.ceil(sorted.length / 200) === 0 ? [{x, y: 1 - k / sorted.length}, {x, y: 1 - (k + 1) / sorted.length}] : []));
  const [first, last] = [survival[0]?.x, survival.at(-1)?.x];
  const margin = (last - first) / 20;
  const domain = log ? [first / 1.1, last * 1.1] : [first - margin, last + margin];
  return {
    name: `replicates of ${name}`, x: {title: name, log, ...(last > first && {domain})}, y: {title: 'share above', zero: true}, height: 260,
    caption: `Censored observations: ${counted(censored)}. The dark line is the data's Kaplan-Meier or Turnbull estimate, ` +
      'and should look like one of the light, uncensored replicates.',
    layers: overlaid([...curves, survival]),
  };
}

function showOverlay(parent, check) {
  const atoms = [0, 1].filter(value => check.statistics.some(({name}) => name === ['share of zeros', 'share of ones'][value]));
  const dataSets = [...check.replicates, check.censored > 0 ? check.survival.map(({x}) => x) : check.observed]
    .map(values => finite(values).filter(value => !atoms.includes(value)));
  const chart = check.censored > 0 ? survivalOverlay : densityOverlay;
  const update = () => draw(figure, chart({...check, dataSets, atoms}, log.checked));
  const log = addTick(add(parent, 'div', {className: 'controls'}), 'Log scale', () => enqueue(update));
  const figure = add(parent, 'figure');
  const data = ascending(dataSets.at(-1));
  log.disabled = !dataSets.every(values => values.every(value => value > 0));
  log.checked = !log.disabled && check.censored === 0 && isSkewed(data);
  return update();
}

// The replicates' intervals, each at `place(range, k)` on the x axis.
function rangeLayers(ranges, place, thickness) {
  const spans = (low, high) => ranges.map((range, k) => ({x: place(range, k), y: range.quantiles[low], y2: range.quantiles[high]}));
  return [rules(spans(0, 4), LIGHT, thickness), rules(spans(1, 3), BLUE, thickness)];
}

function frequencyChart({name, frequencies}) {
  const root = frequencies.length > 10;
  return {
    name: `frequencies of ${name}`, x: {title: name, names: frequencies.map(({label}) => label)},
    y: {title: root ? 'observations (square-root scale)' : 'observations', zero: true, root, integers: true}, height: 240,
    caption: "Bars count the data. Dots and lines are the replicates' medians and 90% intervals.",
    layers: [layer('rect', frequencies.map(({label, observed}) => ({x: label, y: observed, y2: 0})), {fill: '#b9c0cb'}),
             rules(frequencies.map(({label, quantiles}) => ({x: label, y: quantiles[0], y2: quantiles[4]})), BLUE, 2),
             dots(frequencies.map(({label, quantiles}) => ({x: label, y: quantiles[2]})), BLUE, {size: 40})],
  };
}

function calibrationChart({name, calibration, frequencies}) {
  const place = ({quantiles}) => quantiles[2];
  const event = `${name} = ${frequencies.at(-1).label}`;
  return {
    name: `calibration of ${name}`, x: {title: `predicted share with ${event}`}, y: {title: `observed share with ${event}`}, height: 240,
    caption: "Observations are grouped by their predicted chance. Dots are the data, on the replicates' 50% and 90% intervals.",
    layers: [...rangeLayers(calibration, place, 5),
             dots(calibration.map(range => ({x: place(range), y: range.observed, label: `chances of ${range.label}`})), DARK, {size: 45})],
  };
}

function intervalChart({name, intervals, observations}) {
  const ordered = [...intervals].sort((a, b) => a.quantiles[2] - b.quantiles[2]);
  const points = ordered.map(({label, observed}, k) => ({x: k + 1, y: observed, label}));
  const isOutside = (_, k) => ordered[k].observed < ordered[k].quantiles[0] || ordered[k].observed > ordered[k].quantiles[4];
  const values = ascending(ordered.flatMap(({observed, quantiles}) => [observed, ...quantiles]));
  const isWide = values[0] >= 0 && values.at(-1) > 10 * quantileOf(values, 0.5);
  const scale = !isWide ? {title: name} : values[0] > 0 ? {title: name, log: true} : {title: `${name} (square-root scale)`, root: true, zero: true};
  const size = intervals.length > 60 ? 14 : 30;
  return {
    name: `predictive intervals of ${name}`, x: {title: 'observations, by their predicted median', integers: true}, y: scale, height: 200,
    caption: `Dots are ${intervals.length < observations ? `${intervals.length} of ` : ''}the data, on the replicates' 50% and 90% intervals. ` +
      `Outside the wider: ${points.filter(isOutside).length} of ${points.length}.`,
    layers: [...rangeLayers(ordered, (_, k) => k + 1, intervals.length > 60 ? 2.5 : 5), dots(points, DARK, {size})],
  };
}

function statisticChart(variable, {name, observed, share, values}) {
  // A few wild replicates must not squeeze the rest into one bar.
  const sorted = ascending(values);
  const [low, high] = [0.05, 0.95].map(probability => quantileOf(sorted, probability));
  const bulk = [...sorted].filter(value => high === low || (value >= 2.5 * low - 1.5 * high && value <= 2.5 * high - 1.5 * low));
  return {
    name: `${name} of ${variable}`, x: {title: `${name} (p = ${share.toFixed(share < 0.01 || share > 0.99 ? 3 : 2)})`},
    y: {hidden: true, zero: true}, height: 110,
    layers: [layer('rect', histogram(bulk), {fill: LIGHT}), rules([{x: observed}], DARK, 2.5)],
  };
}

async function showCheck(check) {
  const part = add(byId('predictive'), 'div', {className: 'check'});
  const hint = textContent => add(part, 'p', {className: 'hint', textContent});
  add(part, 'h3', {textContent: check.name});
  hint([`Observations: ${counted(check.observations)}. Replicates: ${counted(check.draws)}, ` +
        (check.replicatedBy ? `from ${check.replicatedBy}.` : 'drawn from the model block.'),
        ...check.kept < check.observations ? [`The plots have a random ${counted(check.kept)} of the observations, and the statistics all.`] : [],
        ...check.notes].join(' '));
  if (check.replicates.length > 0) await showOverlay(part, check);
  if (check.calibration.length > 0) await drawRow(part, [frequencyChart(check), calibrationChart(check)]);
  else if (check.frequencies.length > 0) await drawRow(part, [frequencyChart(check)]);
  if (check.intervals.length > 0) await drawRow(part, [intervalChart(check)]);
  if (check.statistics.length > 0) {
    hint('Each statistic of the data, among those of the replicates. A p near 0 or 1 shows something that the model misses.');
    await drawRow(part, check.statistics.map(statistic => statisticChart(check.name, statistic)), 190);
  }
  if (!check.pit) return;
  hint('LOO-PIT is where each observation falls in its prediction from the others; ties and censored values get a random place. ' +
       'A U means that predictions are too narrow, a hump that they are too wide, and a slope that they are biased.' +
       (check.pit.unreliable > 0 ? ` A high Pareto k may make ${counted(check.pit.unreliable)} of these values too central.` : ''));
  await drawUniformity(part, check.pit.band, check.pit.below, {name: `LOO-PIT of ${check.name}`, title: `LOO-PIT of ${check.name}`, counted: 'observations'});
}

async function showPredictive() {
  if (page.checks.length === 0) return byId('predictive').remove();
  byId('predictive').firstChild.textContent = `${page.isPrior ? 'Prior' : 'Posterior'} predictive checks`;
  for (const check of page.checks) await showCheck(check);
}
