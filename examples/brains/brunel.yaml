# Brunel (2000), in its asynchronous irregular state. Voltages are in mV.
name: brunel
seed: 1
dt_ms: 0.1
integration: exact
populations:
  - name: excitatory
    size: 10000
    model: lif
    params: &cell {tau_ms: 20, refractory_ms: 2, threshold: 20, v_reset: 10}
  - {name: inhibitory, size: 2500, model: lif, params: *cell}
  # For each neuron, 1,000 inputs at 20 Hz.
  - {name: noise_e, size: 10000, model: poisson, params: {rate: 20000}}
  - {name: noise_i, size: 2500, model: poisson, params: {rate: 20000}}
connections:
  - {pre: noise_e, post: excitatory, weight: 0.1, pattern: one_to_one}
  - {pre: noise_i, post: inhibitory, weight: 0.1, pattern: one_to_one}
  - {pre: excitatory, post: excitatory, weight: 0.1, pattern: {indegree: 1000}, delay_ms: 1.5}
  - {pre: excitatory, post: inhibitory, weight: 0.1, pattern: {indegree: 1000}, delay_ms: 1.5}
  - {pre: inhibitory, post: excitatory, weight: -0.5, pattern: {indegree: 250}, delay_ms: 1.5}
  - {pre: inhibitory, post: inhibitory, weight: -0.5, pattern: {indegree: 250}, delay_ms: 1.5}
outputs: [excitatory, inhibitory]
