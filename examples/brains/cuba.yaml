# CUBA, from Brette et al. (2007). Its neurons rest above their threshold, so it needs no input.
name: cuba
seed: 1
dt_ms: 0.1
populations:
  - name: excitatory
    size: 3200
    model: current_lif
    params: &cell {tau_ms: 20, tau_exc_ms: 5, tau_inh_ms: 10, refractory_ms: 5, v_rest: -49,
                   threshold: -50, v_reset: -60, v_init: {uniform: [-60, -50]}}
  - {name: inhibitory, size: 800, model: current_lif, params: *cell}
connections:
  - &e {pre: excitatory, post: excitatory, receptor: excitation, weight: 1.62,
        pattern: {probability: 0.02}, delay_ms: 0.1}
  - &i {pre: inhibitory, post: excitatory, receptor: inhibition, weight: -9,
        pattern: {probability: 0.02}, delay_ms: 0.1}
  - {<<: *e, post: inhibitory}
  - {<<: *i, post: inhibitory}
outputs: [excitatory, inhibitory]
