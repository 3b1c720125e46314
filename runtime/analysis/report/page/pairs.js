// Scatter plots of three variables against each other.

function pairChart(x, y) {
  const chart = {name: `${y.name} against ${x.name}`, x: {title: x.name, log: x.log}, y: {title: y.name, log: y.log}, height: 260};
  const missing = [x, y].find(({draws}) => !draws);
  if (missing) return {...chart, layers: [], caption: noDraws(missing.name)};
  // The two may be thinned differently, and then the coarser one's draws are among the other's.
  const coarsest = key => Math.max(x.draws[key], y.draws[key]);
  const common = (draws, values, key) => values.filter((_, k) => k % (coarsest(key) / draws[key]) === 0);
  const [across, up] = [x.draws, y.draws].map(draws => ({
    all: draws.chains.flatMap(values => common(draws, values, 'stride')),
    divergent: common(draws, draws.divergent, 'divergentStride'),
  }));
  const points = key => across[key].map((value, k) => ({x: value, y: up[key][k]}));
  const part = (key, noun) => coarsest(key) > 1 ? `One ${noun} in ${coarsest(key)}. ` : '';
  return {
    ...chart, caption: part('stride', 'draw') + part('divergentStride', 'divergence'),
    layers: [dots(points('all'), BLUE, {size: 10, opacity: across.all.length > 1000 ? 0.25 : 0.6}), dots(points('divergent'), RED, {opacity: 0.8})],
  };
}

function showPairs() {
  const names = namesOfInterest().slice(0, 3);
  if (names.length < 2) return byId('pairs').parentElement.remove();
  const choices = names.map((name, k) => addVariableChoice(add(byId('pair-choices'), 'span'), `pair-${k + 1}`, name, update));
  const pairs = choices.flatMap((x, k) => choices.slice(k + 1).map(y => [x, y, add(byId('pairs'), 'figure')]));
  async function update() {
    for (const [x, y, figure] of pairs) await draw(figure, pairChart(x, y));
  }
  return update();
}
