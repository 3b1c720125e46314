'use strict';
/*! Vega: copyright University of Washington Interactive Data Lab, BSD-3-Clause licence.
    It includes parts of D3: copyright Mike Bostock, ISC and BSD-3-Clause licences. */
const vega = (() => {
  const loaded = {};
  function load(name, define) {
    const module = {exports: {}};
    define(module, module.exports, other => loaded[other]);
    loaded[name] = module.exports;
  }
@VEGA_MODULES@
  Object.assign(loaded['vega-dataflow'].transforms,
                loaded['vega-transforms'], loaded['vega-view-transforms'], loaded['vega-encode']);
  return {...loaded['vega-statistics'], parse: loaded['vega-parser'].parse, View: loaded['vega-view'].View};
})();
