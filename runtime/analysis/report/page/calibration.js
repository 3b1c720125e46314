// The page of rank plots.

async function showQuantities(quantities) {
  clear(byId('quantities'));
  for (const {name, remark, isProblem, band, below} of quantities) {
    add(byId('quantities'), 'h3', {textContent: name, className: isProblem ? 'problem' : ''});
    if (remark) add(byId('quantities'), 'p', {textContent: remark, className: 'hint'});
    await drawUniformity(byId('quantities'), page.bands[band], below, {name, title: `fractional rank of ${name}`, counted: 'simulations'});
  }
}

fillPage([() => {
  const quantities = [...page.quantities].sort((a, b) => b.isProblem - a.isProblem);
  const simulations = Math.max(0, ...page.bands.map(band => band.highest.at(-1)));
  showVerdict({
    size: `Simulations: ${simulations}. Ranks: 0 to ${page.maxRank}. Quantities: ${quantities.length}.`,
    verdict: page.verdict,
    isProblem: [...page.findings, ...quantities].some(each => each.isProblem),
  });
  addPager(byId('choice'), {noun: 'quantities', size: 12, items: () => quantities, show: showQuantities});
}]);
