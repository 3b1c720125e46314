// How each chain fared, its warmup, and how well all variables mixed.

function showChainTable() {
  const columns = [
    ['divergences', 'divergences', 0], ['longestStay', 'longest stay at a point', 0], ['stepSize', 'step size'],
    ['acceptance', 'acceptance', 2], ['meanDepth', 'mean tree depth', 1], ['largestDepth', 'largest', 0], ['logDensity', 'mean lp__', 1],
  ].map(([key, title, decimals]) => ({key, title, text: row => decimals === undefined ? row[key].toPrecision(3) : row[key].toFixed(decimals)}));
  columns[0].isProblem = ({divergences}) => divergences > 0;
  const rows = chainNumbers.map((number, chain) => ({
    name: `chain ${number}`, ...Object.fromEntries(columns.map(({key}) => [key, page.sampler[key][chain] ?? NaN])),
  }));
  addTable(byId('by-chain'), {name: 'chains', noun: 'chains', rows, columns: [{key: 'name', title: 'chain'}, ...columns]});
}

async function showSampler() {
  if (!page.sampler.stepSize.some(size => size > 0)) return byId('sampler').remove();
  showChainTable();
  const {tuning} = page.sampler;
  if (!tuning.some(({warmup}) => warmup > 1)) return byId('warmup').remove();
  const curves = key => tuning.map(chain => chain[key].map((y, k) => ({x: k * chain.stride + 1, y: key === 'stepSize' && y <= 0 ? NaN : y})));
  const common = {x: {title: 'iteration of warmup', integers: true}, chains: chainNumbers.slice(0, tuning.length)};
  await draw(byId('step-size'), {
    ...common, name: 'step size in warmup', y: {title: 'step size', log: true}, layers: perChain(curves('stepSize'), {strokeWidth: 1}),
  });
  await draw(byId('tree-depth'), {
    ...common, name: 'tree depth in warmup', y: {title: 'tree depth', zero: true, integers: true},
    layers: perChain(curves('treeDepth'), {strokeWidth: 0.9, opacity: 0.7}),
  });
}

async function showMixing() {
  for (const [id, key, limit] of [['ess-bulk', 'essBulk', page.minEss], ['ess-tail', 'essTail', page.minEss], ['rhat', 'rhat', page.maxRhat]]) {
    await draw(byId(id), {
      name: STATISTICS[key], x: {title: STATISTICS[key]}, y: {title: 'variables', zero: true, integers: true}, height: 160,
      layers: [layer('rect', histogram(summary.map(variable => variable[key])), {fill: BLUE, stroke: BLUE, strokeWidth: 0.8}), guide({x: limit})],
    });
  }
}
