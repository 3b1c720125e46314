// A vector's bands along a data variable, with the observations on their own x.

function showRibbon() {
  if (!page.ribbon) return byId('ribbon').remove();
  const {rows, against, observed, places} = page.ribbon;
  const along = rows.values.map((row, k) => ({x: against.values[k], ...summary[row]})).sort((a, b) => a.x - b.x);
  const band = (low, high, opacity) => layer('area', along.map(at => ({x: at.x, y: at[low], y2: at[high]})), {fill: BLUE, opacity});
  const points = observed?.values.map((y, k) => ({x: places.values[k], y})) ?? [];
  const some = observed?.size > points.length ? `${counted(points.length)} of ` : '';
  return draw(byId('band'), {
    name: `ribbon of ${rows.name}`, x: {title: against.name}, y: {title: rows.name}, height: 320,
    caption: 'The median, with 50% and 95% bands.' + (observed ? ` Points are ${some}${observed.name} against ${places.name}.` : ''),
    layers: [band('q2', 'q97', 0.18), band('q25', 'q75', 0.3), line(along.map(({x, q50}) => ({x, y: q50})), BLUE, {strokeWidth: 2}),
             dots(points, DARK, {opacity: points.length > 300 ? 0.3 : 1})],
  });
}
