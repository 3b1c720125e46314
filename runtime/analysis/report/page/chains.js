// The trace, ranks and density of one variable.

let chainChoice;

const perChain = (curves, style) => curves.map((points, chain) => line(points, chainColour(chain), style));

function traceChart({name, chains, stride}, log) {
  const traces = chains.map(values => values.map((y, draw) => ({x: draw * stride + 1, y})));
  const floor = ascending(chains.flat())[0];
  const ticks = page.draws.divergent.map(draw => ({x: draw % page.draws.rows + 1, y: floor}));
  return {
    name: `trace of ${name}`, x: {title: 'iteration', integers: true}, y: {title: name, log}, chains: chainNumbers,
    layers: [...perChain(traces, {strokeWidth: 0.8, opacity: 0.7}),
             dots(ticks, RED, {shape: 'stroke', angle: 90, stroke: RED, strokeWidth: 1, size: 120})],
  };
}

function densityChart({name, chains, isWhole, low, high}, log) {
  const chart = {name: `density of ${name}`, x: {title: name, log}};
  if (isWhole && high - low <= 40) {
    const curves = chains.map(values => shares(values, low, high));
    return {...chart, x: {...chart.x, integers: true}, y: {title: 'share of draws', zero: true},
            layers: [...perChain(curves, {strokeWidth: 0.7}), ...curves.map((points, chain) => dots(points, chainColour(chain)))]};
  }
  const estimates = chainDensities(log ? chains.map(values => values.map(Math.log)) : chains, isWhole && !log ? 1 : 0);
  const restore = x => log ? Math.exp(x) : x;
  const remarks = estimates.flatMap(({atoms}, chain) => atoms.map(
    ({x, share}) => `chain ${chainNumbers[chain]} has ${Math.round(100 * share)}% of its draws at ${Number(restore(x).toPrecision(3))}`));
  // One narrow chain must not flatten the others.
  const peaks = estimates.map(({curve}) => Math.max(0, ...curve.map(({y}) => y)));
  const ceiling = 3 * ascending(peaks)[Math.floor((peaks.length - 1) / 2)];
  const tall = ceiling > 0 ? chainNumbers.filter((_, chain) => peaks[chain] > ceiling) : [];
  return {
    ...chart, y: {title: log ? 'density of the log' : 'density', zero: true, ...(tall.length > 0 && {domain: [0, ceiling]})},
    caption: (remarks.length > 0 ? `Dashed: ${remarks.slice(0, 4).join('; ')}${remarks.length > 4 ? '; and more' : ''}. ` : '') +
      (tall.length > 0 ? `The peak of chain ${tall.join(' and ')} is cut off.` : ''),
    layers: [...perChain(estimates.map(({curve}) => curve.map(({x, y}) => ({x: restore(x), y})))),
             ...estimates.flatMap(({atoms}, chain) => atoms.map(({x}) => guide({x: restore(x)}, chainColour(chain))))],
  };
}

async function drawChains() {
  const {name, draws, log} = chainChoice;
  byId('chain-plots').hidden = !draws;
  byId('thinning').textContent = !draws ? noDraws(name)
    : draws.stride === 1 ? ''
    : `These plots have one draw in ${draws.stride}, and the summary has all.` +
      (draws.stride > page.draws.tiers[0].stride ? ` For more, make the report with --vars '${name}'.` : '');
  if (!draws) return;
  await draw(byId('trace'), traceChart(draws, log));
  await draw(byId('ranks'), {
    name: `ranks of ${name}`, x: {title: `rank of ${name} among all draws`}, y: {title: 'draws', zero: true}, chains: chainNumbers,
    layers: perChain(rankHistograms(draws.chains), {interpolate: 'step-after'}),
  });
  await draw(byId('density'), {...densityChart(draws, log), chains: chainNumbers});
}

function goToChains(name) {
  enqueue(async () => {
    chainChoice.set(name);
    await drawChains();
    byId('chains').scrollIntoView();
  });
}

// Those that the findings name, then the first element of each variable, and then the rest.
function namesOfInterest() {
  const named = page.findings.flatMap(finding => finding.variables).filter(name => stored.has(name));
  const chosen = page.draws.tiers[0].variables.map(([name]) => name);
  const firsts = chosen.filter(name => !/\[(?!1(,1)*\])/.test(name));
  return [...new Set([...[...named, ...firsts, ...chosen].filter(isModelVariable), ...chosen])];
}

function showChains() {
  chainChoice = addVariableChoice(byId('chain-choice'), 'variable', namesOfInterest()[0], drawChains);
  return drawChains();
}
