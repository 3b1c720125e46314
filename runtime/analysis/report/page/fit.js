// The page about a fit.

function showFindings() {
  const problems = page.findings.filter(finding => finding.isProblem).length;
  const items = showVerdict({
    size: `Fit: ${page.source}. Chains: ${chainNumbers.length}. Draws in each: ${counted(page.draws.rows)}. Variables: ${counted(summary.length)}.`,
    verdict: problems === 0 ? 'The diagnostics found no problems.'
      : `Take care with these results: ${problems} of ${page.findings.length} checks failed.`,
    isProblem: problems > 0,
  });
  for (const [{variables}, item] of items) {
    const names = variables.filter(name => knownNames.has(name));
    if (names.length === 0) continue;
    const links = add(item, 'p', {textContent: 'Plots:'});
    for (const name of names) addLink(links, name, () => goToChains(name));
  }
  for (const textContent of page.omissions) add(byId('findings'), 'li', {className: 'omission', textContent});
}

function showProgram() {
  if (page.program) byId('source').textContent = page.program;
  else byId('program').remove();
}

fillPage([showFindings, showSummary, showChains, showIntervals, showPairs, showPredictive, showRibbon, showLoo, showSampler,
          showMixing, showProgram]);
