// Whether values are uniform, from how many lie below each level of a band; see analysis/uniformity.hpp.

// The counts that leave `tail` of a binomial distribution on each side.
function binomialRange(count, chance, tail) {
  if (chance >= 1) return [count, count];
  const range = [];
  let [logMass, total] = [count * Math.log1p(-chance), 0];
  for (let k = 0; k <= count && range.length < 2; logMass += Math.log((count - k) / ++k * chance / (1 - chance))) {
    total += Math.exp(logMass);
    while (range.length < 2 && total >= [tail, 1 - tail][range.length]) range.push(k);
  }
  return range;
}

// Bins join neighbouring levels. Where they cannot all be equally wide, each has its own range.
function uniformBins({levels, probability}, below) {
  const count = below.at(-1);
  const wanted = Math.min(levels.length, Math.max(2, Math.min(20, Math.round(count / 10))));
  const bins = [0, 1, 2, 3].map(fewer => wanted - fewer).find(each => each > wanted / 2 && levels.length % each === 0) ?? wanted;
  return Array.from({length: bins}, (_, bin) => {
    const [before, last] = [bin, bin + 1].map(edge => Math.round(edge * levels.length / bins) - 1);
    const [x, x2] = [levels[before] ?? 0, levels[last]];
    const [low, high] = binomialRange(count, x2 - x, (1 - probability) / 2);
    return {x, x2, count: below[last] - (below[before] ?? 0), low, high, expected: count * (x2 - x)};
  });
}

function drawUniformity(parent, band, below, {name, title, counted}) {
  const count = below.at(-1);
  const percent = `${Number((100 * band.probability).toPrecision(6))}%`;
  const bins = uniformBins(band, below);
  const difference = (counts, k) => counts[k] / count - band.levels[k];
  const curve = band.levels.map((x, k) => ({x, y: difference(below, k)}));
  const envelope = band.levels.map((x, k) => ({x, y: difference(band.lowest, k), y2: difference(band.highest, k)}));
  const x = {title, domain: [0, 1]};
  return drawRow(parent, [{
    name: `${name} histogram`, x, y: {title: counted, zero: true, integers: true}, height: 170,
    caption: `Grey is where ${percent} of the bars should end.`,
    layers: [layer('rect', bins.map(({x, x2, low, high}) => ({x, x2, y: low, y2: high})), {fill: '#dfe3e9'}),
             layer('rect', bins.map(({x, x2, count}) => ({x, x2, y: count, y2: 0})), {fill: BLUE, fillOpacity: 0.55, stroke: 'white', strokeWidth: 0.7}),
             rules(bins.map(({x, x2, expected}) => ({x, x2, y: expected})), DARK, 1)],
  }, {
    name: `${name} ECDF`, x, y: {title: 'ECDF minus uniform'}, height: 170,
    caption: `The whole line should stay in the band ${percent} of the time.`,
    layers: [layer('area', [{x: 0, y: 0, y2: 0}, ...envelope], {fill: '#dfe3e9'}), rules([{y: 0}], '#99a', 1),
             line([{x: 0, y: 0}, ...curve], BLUE, {strokeWidth: 2}),
             dots(curve.filter((_, k) => below[k] < band.lowest[k] || below[k] > band.highest[k]), RED, {size: 16})],
  }], 320);
}
