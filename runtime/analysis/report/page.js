// Fills the page from the embedded fit. Whatever came from the user's files is set as text.

const byId = id => document.getElementById(id);
const fit = JSON.parse(byId('fit').textContent);

const STATISTICS = {
  mean: 'mean', mcse: 'MCSE', sd: 'sd', q2: '2.5%', q25: '25%', q50: '50%', q75: '75%', q97: '97.5%',
  essBulk: 'bulk ESS', essTail: 'tail ESS', rhat: 'R-hat',
};
const summary = fit.summary.rows.map((row, index) => ({
  name: fit.summary.names[index],
  ...Object.fromEntries(Object.keys(STATISTICS).map((key, column) => [key, row[column] ?? NaN])),
}));
const plotted = fit.draws.variables;
const isModelVariable = ({name}) => !name.endsWith('__');

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function fillSelect(select, names, selectedIndex, onchange) {
  for (const textContent of names) add(select, 'option', {textContent});
  Object.assign(select, {selectedIndex: Math.max(selectedIndex, 0), onchange});
  return select;
}

function showVerdict() {
  document.title = byId('title').textContent = fit.title;
  byId('size').textContent = `Chains: ${fit.chains}. Draws in each: ${fit.drawsPerChain}. Variables: ${summary.length}.`;
  const problems = fit.findings.filter(finding => finding.isProblem);
  byId('verdict').className = problems.length > 0 ? 'problem' : '';
  byId('verdict').textContent = problems.length === 0 ? 'The diagnostics found no problems.'
    : `Take care with these results: ${problems.length} of ${fit.findings.length} checks failed.`;
  for (const {isProblem, observation, advice} of [...problems, ...fit.findings.filter(finding => !finding.isProblem)]) {
    const item = add(byId('findings'), 'li', {className: isProblem ? 'problem' : '', textContent: observation});
    if (advice) add(item, 'p', {textContent: advice});
  }
}

function cellText(variable, key) {
  const value = variable[key];
  if (Number.isNaN(value)) return '\u2013';
  if (key === 'rhat') return value.toFixed(3);
  if (key.startsWith('ess')) return value.toFixed(0);
  // A value far from zero needs more digits to show its spread.
  const extra = key === 'sd' || key === 'mcse' ? 0 : Math.log10(Math.abs(value) / variable.sd);
  const digits = key === 'mcse' ? 2 : Math.min(8, Math.max(3, Math.ceil(extra || 0) + 2));
  return Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e9 ? value.toFixed(0) : value.toPrecision(digits);
}

function showTable() {
  const PAGE = 15;
  let ordered = summary;
  let first = 0;
  function update() {
    const wanted = byId('search').value.replaceAll(' ', '').toLowerCase();
    const matching = ordered.filter(({name}) => name.toLowerCase().includes(wanted));
    const page = matching.slice(first, first + PAGE);
    byId('rows').replaceChildren();
    for (const variable of page) {
      const row = add(byId('rows'), 'tr');
      add(row, 'td', {textContent: variable.name});
      for (const key in STATISTICS) {
        const isProblem = key === 'rhat' ? variable.rhat > fit.maxRhat : key.startsWith('ess') && variable[key] < fit.minEss;
        add(row, 'td', {textContent: cellText(variable, key), className: isProblem ? 'problem' : ''});
      }
    }
    byId('shown').textContent = page.length > 0 ? `${first + 1} to ${first + page.length} of ${matching.length}` : 'No variable matches.';
    byId('previous').disabled = first === 0;
    byId('next').disabled = first + PAGE >= matching.length;
  }
  const moveTo = row => { first = row; update(); };
  for (const [key, textContent] of Object.entries({name: 'variable', ...STATISTICS})) {
    const heading = add(byId('headings'), 'th');
    add(heading, 'button', {textContent}).onclick = () => {
      const rising = heading.ariaSort ? heading.ariaSort === 'descending' : key !== 'rhat';
      for (const other of byId('headings').children) other.ariaSort = null;
      const compare = (a, b) => Number.isNaN(a[key]) - Number.isNaN(b[key]) || (rising ? a[key] - b[key] : b[key] - a[key]);
      ordered = key === 'name' ? summary : [...summary].sort(compare);
      if (key !== 'name') heading.ariaSort = rising ? 'ascending' : 'descending';
      moveTo(0);
    };
  }
  byId('search').oninput = () => moveTo(0);
  byId('previous').onclick = () => moveTo(first - PAGE);
  byId('next').onclick = () => moveTo(first + PAGE);
  update();
}

async function showChains() {
  const select = byId('variable');
  async function update() {
    const {name, chains} = plotted[select.selectedIndex];
    const floor = ascending(chains.flat())[0];
    const perChain = (curves, style) => curves.map((points, chain) => line(points, chainColour(chain), style));
    const traces = chains.map(values => values.map((y, draw) => ({x: draw * fit.draws.stride + 1, y})));
    const ticks = dots(fit.draws.divergentIterations.map(x => ({x, y: floor})), RED,
                       {shape: 'stroke', angle: 90, stroke: RED, strokeWidth: 1, size: 120});
    await draw(byId('trace'), {
      x: {title: 'iteration', integers: true}, y: {title: name}, chains: chains.length,
      layers: [...perChain(traces, {strokeWidth: 0.8, opacity: 0.7}), ticks],
    });
    await draw(byId('ranks'), {
      x: {title: 'rank among all draws'}, y: {title: 'draws', zero: true},
      layers: perChain(rankHistograms(chains), {interpolate: 'step-after'}),
    });
    await draw(byId('density'), {x: {title: name}, y: {title: 'density', zero: true}, layers: perChain(densities(chains))});
  }
  fillSelect(select, plotted.map(({name}) => name), plotted.findIndex(isModelVariable), update);
  await update();
}

async function showIntervals() {
  const MOST_LABELLED = 40;
  const families = new Map();
  for (const variable of summary.filter(isModelVariable)) {
    const family = variable.name.includes('[') ? variable.name.split('[')[0] : 'all scalars';
    if (!families.has(family)) families.set(family, []);
    families.get(family).push(variable);
  }
  if (families.size === 0) return;
  function update() {
    const name = [...families.keys()][byId('family').selectedIndex];
    const members = [...families.get(name)];
    const sorted = byId('by-median').checked;
    if (sorted) members.sort((a, b) => a.q50 - b.q50);
    // A few intervals lie in labelled rows; many stand side by side, as a caterpillar.
    const labelled = members.length <= MOST_LABELLED;
    const points = (low, high) => members.map((member, index) => labelled
      ? {y: member.name, x: member[low], ...(high && {x2: member[high]}), label: member.name}
      : {x: index + 1, y: member[low], ...(high && {y2: member[high]}), label: member.name});
    const thickness = labelled ? 1.5 : Math.min(3, Math.max(0.3, 400 / members.length));
    return draw(byId('intervals'), {
      x: labelled ? {} : {title: sorted ? 'rank of the median' : 'element', integers: true},
      y: labelled ? {names: members.map(member => member.name)} : {title: name},
      height: labelled ? 20 * members.length + 20 : 300,
      layers: [layer('rule', points('q2', 'q97'), {stroke: '#8fbfdc', strokeWidth: thickness}),
               layer('rule', points('q25', 'q75'), {stroke: BLUE, strokeWidth: (labelled ? 3 : 1.5) * thickness}),
               dots(points('q50'), DARK, {size: labelled ? 55 : Math.max(2, 8 * thickness)})],
    });
  }
  fillSelect(byId('family'), families.keys(), [...families.values()].findIndex(members => members.length > 1), update);
  byId('by-median').onchange = update;
  await update();
}

// Starts with the first element of different variables, and with those that the findings name.
function pairDefaults() {
  const named = ({name}) => fit.findings.some(({observation}) => observation.includes(` ${name} is `));
  const priority = variable => !isModelVariable(variable) ? 3 : named(variable) ? 0 : /\[(?!1(,1)*\])/.test(variable.name) ? 2 : 1;
  return [...plotted.keys()].sort((a, b) => priority(plotted[a]) - priority(plotted[b])).slice(0, 3);
}

async function showPairs() {
  if (plotted.length < 2) return byId('pairs').parentElement.remove();
  const choices = pairDefaults().map(index => {
    const select = add(byId('pair-choices'), 'select', {ariaLabel: 'Variable'});
    fillSelect(select, plotted.map(({name}) => name), index, update);
    const log = add(byId('pair-choices'), 'label', {textContent: 'log '});
    return {select, log: add(log, 'input', {type: 'checkbox', onchange: update})};
  });
  const pairs = choices.flatMap((a, k) => choices.slice(k + 1).map(b => [a, b, add(byId('pairs'), 'figure')]));
  function axis({select, log}) {
    const {name, chains, divergent} = plotted[select.selectedIndex];
    const usable = values => values.map(value => log.checked && !(value > 0) ? NaN : value);
    return {title: name, log: log.checked, all: usable(chains.flat()), divergent: usable(divergent)};
  }
  async function update() {
    for (const [a, b, figure] of pairs) {
      const [x, y] = [axis(a), axis(b)];
      const points = key => x[key].map((value, k) => ({x: value, y: y[key][k]}));
      await draw(figure, {x, y, height: 260, layers: [dots(points('all'), BLUE, {size: 10, opacity: 0.25}), dots(points('divergent'), RED)]});
    }
  }
  await update();
}

async function showTuning() {
  const curves = (key, style) => fit.tuning.map((chain, index) => line(
    chain[key].map((y, k) => ({x: k * chain.stride - chain.warmup, y: key === 'stepSize' && y <= 0 ? NaN : y})),
    chainColour(index), style));
  const common = {x: {title: 'iteration', integers: true}, chains: fit.tuning.length};
  const start = guide({x: 0}, DARK);
  await draw(byId('step-size'), {...common, y: {title: 'step size', log: true}, layers: [...curves('stepSize', {strokeWidth: 1}), start]});
  await draw(byId('tree-depth'), {
    ...common, y: {title: 'tree depth', zero: true, integers: true},
    layers: [...curves('treeDepth', {strokeWidth: 0.7, opacity: 0.55}), start],
  });
}

const bars = (values, fill) => layer('rect', histogram(values), {fill});

async function showHistograms() {
  for (const [id, key, limit] of [['ess-bulk', 'essBulk', fit.minEss], ['ess-tail', 'essTail', fit.minEss], ['rhat', 'rhat', fit.maxRhat]]) {
    await draw(byId(id), {
      x: {title: STATISTICS[key]}, y: {title: 'variables', zero: true, integers: true}, height: 160,
      layers: [bars(summary.map(variable => variable[key]), BLUE), guide({x: limit})],
    });
  }
}

async function showPredictive() {
  const {name, observedName, observed, replicates, statistics} = fit.predictive;
  const log = byId('log-scale');
  log.disabled = ![observed, ...replicates].every(values => values.every(value => value > 0));
  const [low, high] = vega.quantiles(observed, [0.1, 0.9]);
  log.checked = !log.disabled && high > 20 * low;
  log.onchange = () => {
    const samples = [...replicates, observed].map(values => log.checked ? values.map(Math.log10) : values);
    const curves = densities(samples, samples.at(-1));
    return draw(byId('overlay'), {
      x: {title: `${log.checked ? 'log10 of ' : ''}${observedName} and ${name}`}, y: {title: 'density', zero: true}, height: 260,
      layers: curves.map((points, k) => k < replicates.length ? line(points, '#8fbfdc', {strokeWidth: 0.8}) : line(points, DARK, {strokeWidth: 2.5})),
    });
  };
  await log.onchange();
  for (const statistic of statistics) {
    await draw(add(byId('statistics'), 'figure'), {
      x: {title: `${statistic.name} (p = ${statistic.share.toFixed(2)})`}, y: {hidden: true, zero: true}, height: 130,
      layers: [bars(statistic.values, '#8fbfdc'), layer('rule', [{x: Number(statistic.observed)}], {stroke: DARK, strokeWidth: 2.5})],
    });
  }
}

function showRibbon() {
  const {name, rows, againstName, against, observed = []} = fit.ribbon;
  const along = rows.map((row, k) => ({x: against[k], ...summary[row]})).sort((a, b) => a.x - b.x);
  const band = (low, high, opacity) => layer('area', along.map(at => ({x: at.x, y: at[low], y2: at[high]})), {fill: BLUE, opacity});
  return draw(byId('band'), {
    x: {title: againstName}, y: {title: name}, height: 320,
    layers: [band('q2', 'q97', 0.18), band('q25', 'q75', 0.3), line(along.map(({x, q50}) => ({x, y: q50})), BLUE, {strokeWidth: 2}),
             dots(observed.map((y, k) => ({x: against[k], y})), DARK, {opacity: observed.length > 300 ? 0.3 : 1})],
  });
}

function showLoo() {
  const MOST_RELIABLE_POINTS = 5000;
  const {totals, hasConverged, limit, k} = fit.loo;
  const [elpd, elpdError, p, pError] = totals.map(value => (value ?? NaN).toFixed(1));
  byId('loo-totals').textContent = `elpd_loo is ${elpd} (se ${elpdError}) and p_loo is ${p} (se ${pError}). ` +
    (hasConverged ? 'Estimates for observations above the line are unreliable.'
      : 'The fit has not converged, so none of these estimates can be trusted.');
  const points = k.map((y, n) => ({x: n + 1, y, label: `observation ${n + 1}`}));
  const stride = Math.ceil(k.length / MOST_RELIABLE_POINTS);
  return draw(byId('pareto'), {
    x: {title: 'observation', integers: true}, y: {title: 'Pareto k'},
    layers: [dots(points.filter(({y}, n) => y <= limit && n % stride === 0), BLUE, {opacity: 0.7}),
             dots(points.filter(({y}) => y > limit), RED, {size: 40}), guide({y: limit})],
  });
}

async function showPage() {
  const optional = {
    tuning: fit.tuning.length > 0 && showTuning,
    predictive: fit.predictive && showPredictive,
    ribbon: fit.ribbon && showRibbon,
    loo: fit.loo && showLoo,
    program: fit.program && (() => { byId('source').textContent = fit.program; }),
  };
  for (const [id, show] of Object.entries(optional)) {
    if (!show) byId(id).remove();
  }
  const steps = [showVerdict, showTable, showChains, showIntervals, showPairs, showHistograms, ...Object.values(optional)];
  for (const show of steps.filter(Boolean)) {
    await show();
    // Let the browser paint each part as it is ready.
    await new Promise(resolve => setTimeout(resolve));
  }
}

showPage().then(() => { document.body.dataset.state = 'drawn'; }, error => {
  document.body.dataset.state = 'failed';
  add(byId('findings'), 'li', {className: 'problem', textContent: `This page could not be drawn: ${error.message}`});
});
