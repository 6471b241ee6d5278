# The cortical microcircuit of Potjans and Diesmann (2014): 77,169 neurons, 3e8 synapses.
# Voltages are in mV, and so are weights: 87.8 pA on 40 MΩ, whose peak is 0.15 mV.
# Each total is ln(1 - p) / ln(1 - 1 / pairs), for the paper's probability p.
# Delays and the refractory period are a step longer than the paper's. In nmc, a current acts in
# the step in which it arrives, and a refractory period counts the step of the spike.
name: microcircuit
seed: 1
dt_ms: 0.1
integration: exact
metadata:
  - &cell {tau_ms: 10, tau_syn_ms: 0.5, r: 1, refractory_ms: 2.1, v_rest: -65, threshold: -50,
           v_init: {normal: [-58, 10]}}
  - &outside {weight: 3.512, pattern: one_to_one}
  - &e {weight: {normal: [3.512, 0.3512], min: 0}, delay_ms: {normal: [1.6, 0.75], min: 0.15}}
  - &e2 {weight: {normal: [7.024, 0.7024], min: 0}, delay_ms: {normal: [1.6, 0.75], min: 0.15}}
  - &i {weight: {normal: [-14.05, 1.405], max: 0}, delay_ms: {normal: [0.85, 0.375], min: 0.15}}
populations:
  - {name: L23E, size: 20683, model: cuba_lif, params: *cell}
  - {name: L23I, size: 5834, model: cuba_lif, params: *cell}
  - {name: L4E, size: 21915, model: cuba_lif, params: *cell}
  - {name: L4I, size: 5479, model: cuba_lif, params: *cell}
  - {name: L5E, size: 4850, model: cuba_lif, params: *cell}
  - {name: L5I, size: 1065, model: cuba_lif, params: *cell}
  - {name: L6E, size: 14395, model: cuba_lif, params: *cell}
  - {name: L6I, size: 2948, model: cuba_lif, params: *cell}
  # For each neuron, 1,500 to 2,900 inputs at 8 Hz.
  - {name: to_L23E, size: 20683, model: poisson, params: {rate: 12800}}
  - {name: to_L23I, size: 5834, model: poisson, params: {rate: 12000}}
  - {name: to_L4E, size: 21915, model: poisson, params: {rate: 16800}}
  - {name: to_L4I, size: 5479, model: poisson, params: {rate: 15200}}
  - {name: to_L5E, size: 4850, model: poisson, params: {rate: 16000}}
  - {name: to_L5I, size: 1065, model: poisson, params: {rate: 15200}}
  - {name: to_L6E, size: 14395, model: poisson, params: {rate: 23200}}
  - {name: to_L6I, size: 2948, model: poisson, params: {rate: 16800}}
connections:
  - {<<: *outside, pre: to_L23E, post: L23E}
  - {<<: *outside, pre: to_L23I, post: L23I}
  - {<<: *outside, pre: to_L4E, post: L4E}
  - {<<: *outside, pre: to_L4I, post: L4I}
  - {<<: *outside, pre: to_L5E, post: L5E}
  - {<<: *outside, pre: to_L5I, post: L5I}
  - {<<: *outside, pre: to_L6E, post: L6E}
  - {<<: *outside, pre: to_L6I, post: L6I}
  - {<<: *e, pre: L23E, post: L23E, pattern: {total: 45499806}}
  - {<<: *i, pre: L23I, post: L23E, pattern: {total: 22323577}}
  - {<<: *e2, pre: L4E, post: L23E, pattern: {total: 20253647}}
  - {<<: *i, pre: L4I, post: L23E, pattern: {total: 9670918}}
  - {<<: *e, pre: L5E, post: L23E, pattern: {total: 3293578}}
  - {<<: *e, pre: L6E, post: L23E, pattern: {total: 2271404}}
  - {<<: *e, pre: L23E, post: L23I, pattern: {total: 17443694}}
  - {<<: *i, pre: L23I, post: L23I, pattern: {total: 5018763}}
  - {<<: *e, pre: L4E, post: L23I, pattern: {total: 4105338}}
  - {<<: *i, pre: L4I, post: L23I, pattern: {total: 1690074}}
  - {<<: *e, pre: L5E, post: L23I, pattern: {total: 2221213}}
  - {<<: *e, pre: L6E, post: L23I, pattern: {total: 353461}}
  - {<<: *e, pre: L23E, post: L4E, pattern: {total: 3503670}}
  - {<<: *i, pre: L23I, post: L4E, pattern: {total: 756562}}
  - {<<: *e, pre: L4E, post: L4E, pattern: {total: 24482849}}
  - {<<: *i, pre: L4I, post: L4E, pattern: {total: 17413576}}
  - {<<: *e, pre: L5E, post: L4E, pattern: {total: 714524}}
  - {<<: *i, pre: L5I, post: L4E, pattern: {total: 7003}}
  - {<<: *e, pre: L6E, post: L4E, pattern: {total: 14624432}}
  - {<<: *e, pre: L23E, post: L4I, pattern: {total: 8114254}}
  - {<<: *i, pre: L23I, post: L4I, pattern: {total: 92832}}
  - {<<: *e, pre: L4E, post: L4I, pattern: {total: 9933538}}
  - {<<: *i, pre: L4I, post: L4I, pattern: {total: 5223272}}
  - {<<: *e, pre: L5E, post: L4I, pattern: {total: 87836}}
  - {<<: *e, pre: L6E, post: L4I, pattern: {total: 8810905}}
  - {<<: *e, pre: L23E, post: L5E, pattern: {total: 10613575}}
  - {<<: *i, pre: L23I, post: L5E, pattern: {total: 1817058}}
  - {<<: *e, pre: L4E, post: L5E, pattern: {total: 5507804}}
  - {<<: *i, pre: L4I, post: L5E, pattern: {total: 151900}}
  - {<<: *e, pre: L5E, post: L5E, pattern: {total: 2040738}}
  - {<<: *i, pre: L5I, post: L5E, pattern: {total: 2407889}}
  - {<<: *e, pre: L6E, post: L5E, pattern: {total: 1438969}}
  - {<<: *e, pre: L23E, post: L5I, pattern: {total: 1241436}}
  - {<<: *i, pre: L23I, post: L5I, pattern: {total: 169424}}
  - {<<: *e, pre: L4E, post: L5I, pattern: {total: 607667}}
  - {<<: *i, pre: L4I, post: L5I, pattern: {total: 12851}}
  - {<<: *e, pre: L5E, post: L5I, pattern: {total: 319602}}
  - {<<: *i, pre: L5I, post: L5I, pattern: {total: 430444}}
  - {<<: *e, pre: L6E, post: L5I, pattern: {total: 132414}}
  - {<<: *e, pre: L23E, post: L6E, pattern: {total: 4681225}}
  - {<<: *i, pre: L23I, post: L6E, pattern: {total: 556108}}
  - {<<: *e, pre: L4E, post: L6E, pattern: {total: 6727570}}
  - {<<: *i, pre: L4I, post: L6E, pattern: {total: 1320234}}
  - {<<: *e, pre: L5E, post: L6E, pattern: {total: 4112225}}
  - {<<: *i, pre: L5I, post: L6E, pattern: {total: 305029}}
  - {<<: *e, pre: L6E, post: L6E, pattern: {total: 8372649}}
  - {<<: *i, pre: L6I, post: L6E, pattern: {total: 10827677}}
  - {<<: *e, pre: L23E, post: L6I, pattern: {total: 2260836}}
  - {<<: *i, pre: L23I, post: L6I, pattern: {total: 17207}}
  - {<<: *e, pre: L4E, post: L6I, pattern: {total: 220033}}
  - {<<: *i, pre: L4I, post: L6I, pattern: {total: 8078}}
  - {<<: *e, pre: L5E, post: L6I, pattern: {total: 401638}}
  - {<<: *i, pre: L5I, post: L6I, pattern: {total: 25218}}
  - {<<: *e, pre: L6E, post: L6I, pattern: {total: 2888426}}
  - {<<: *i, pre: L6I, post: L6I, pattern: {total: 1354320}}
outputs: [L23E, L23I, L4E, L4I, L5E, L5I, L6E, L6I]
