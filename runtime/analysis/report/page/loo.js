// Cross-validation: its totals, Pareto k, and a list of the observations whose k is too high.

function showHighK(high) {
  add(byId('high-k'), 'h3', {textContent: `Pareto k above ${page.loo.limit.toPrecision(2)}: ${counted(page.loo.high)} of ${counted(page.loo.observations)}`});
  if (high.length < page.loo.high) add(byId('high-k'), 'p', {className: 'hint', textContent: `The first ${counted(high.length)} are listed.`});
  const decimals = (key, title) => ({key, title, text: row => row[key].toFixed(2)});
  addTable(byId('high-k'), {
    name: 'high Pareto k', noun: 'observations', rows: [...high].sort((a, b) => (b.k > a.k) - (b.k < a.k)),
    onPick: goToChains, canPick: name => knownNames.has(name),
    columns: [{key: 'name', title: 'observation'}, {key: 'x', title: 'number'}, {...decimals('k', 'Pareto k'), highestFirst: true},
              decimals('elpd', 'elpd_loo'), {...decimals('p', 'p_loo'), highestFirst: true}],
  });
}

function showLoo() {
  if (!page.loo) return byId('loo').remove();
  const {totals, hasConverged, limit, observations} = page.loo;
  const [elpd, elpdError, p, pError] = totals.map(value => (value ?? NaN).toFixed(1));
  byId('loo-totals').textContent = `By importance sampling alone, elpd_loo is ${elpd} (se ${elpdError}) and p_loo is ${p} (se ${pError}). ` +
    (hasConverged ? 'Estimates for observations above the line are unreliable.'
      : 'The fit has not converged, so none of these estimates can be trusted.');
  const rows = page.loo.points.map(([x, name, k, elpd, p]) => ({x, name, k: k === 'Inf' ? Infinity : Number(k), elpd: elpd ?? NaN, p: p ?? NaN}));
  const high = rows.filter(({k}) => k > limit);
  if (high.length > 0) showHighK(high);
  const top = rows.reduce((most, {k}) => Number.isFinite(k) ? Math.max(most, k) : most, 1);
  const point = ({x, name, k}) => ({x, y: Math.min(k, top), label: name});
  return draw(byId('pareto'), {
    name: 'Pareto k', onPick: name => knownNames.has(name) && goToChains(name),
    x: {title: 'observation', integers: true}, y: {title: 'Pareto k'},
    caption: (rows.length < observations ? 'Below the line, only evenly spaced observations are shown. ' : '') +
      (high.some(({k}) => k === Infinity) ? 'An infinite k is drawn at the top.' : ''),
    layers: [dots(rows.filter(({k}) => k <= limit).map(point), BLUE, {opacity: 0.7}), dots(high.map(point), RED, {size: 40}), guide({y: limit})],
  });
}
