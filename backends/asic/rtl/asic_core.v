// A crossbar and its neurons. A packet adds a word of weights in each cycle to the sums of a
// later tick. A tick starts a neuron down the pipeline in each cycle, and queues the spikes that
// leave it for the sender.
`include "asic_config.vh"

module asic_core #(
    parameter KINDS = ~0
) (
    input wire clk,
    input wire reset,
    input wire cfg_write,
    input wire [3:0] cfg_table,
    input wire [19:0] cfg_index,
    input wire [`DATA_WIDTH-1:0] cfg_data,
    input wire clear,
    input wire tick,
    output wire busy,
    input wire in_valid,
    output wire in_ready,
    input wire [`ROUTES_AXON_BITS-1:0] in_axon,
    input wire [`VALUE_BITS-1:0] in_value,
    output wire out_valid,
    input wire out_ready,
    output wire [`ROUTES_CORE_BITS-1:0] out_core,
    output wire [`ROUTES_AXON_BITS-1:0] out_axon,
    output wire [`VALUE_BITS-1:0] out_value,
    output wire seen_valid,
    output wire [`NEURONS_INDEX_BITS-1:0] seen_neuron,
    output wire [`SEEN_WIDTH-1:0] seen
);
  localparam NEURON_BITS = `NEURONS_INDEX_BITS, SLOT_BITS = `CROSSBAR_DELAY_BITS;
  localparam BLOCK_BITS = `CROSSBAR_BLOCK_BITS, ROW = `LANES * `SUM_BITS;
  localparam [2:0] IDLE = 0, CLEAR_STATES = 1, CLEAR_SUMS = 2, UPDATE = 3, RECEIVE = 4, DRAIN = 5;

  reg [`CONTROL_WIDTH-1:0] count;
  reg [`NEURONS_WIDTH-1:0] neurons[0:`NEURONS_DEPTH-1];
  reg [`AXONS_WIDTH-1:0] axons[0:`AXONS_DEPTH-1];
  reg [`CROSSBAR_WIDTH-1:0] crossbar[0:`CROSSBAR_DEPTH-1];

  reg [`STATE_WIDTH-1:0] states[0:`NEURONS_DEPTH-1];
  reg [NEURON_BITS+`VALUE_BITS-1:0] queue[0:`NEURONS_DEPTH-1];

  reg [2:0] phase;
  reg [SLOT_BITS-1:0] now;
  reg [NEURON_BITS-1:0] neuron;
  reg [NEURON_BITS:0] head, tail;
  reg [`AXONS_WIDTH-1:0] at;
  reg signed [`VALUE_BITS-1:0] value;

  wire [31:0] number = {{(32 - NEURON_BITS) {1'b0}}, neuron};
  wire [31:0] block = number / `LANES, lane = number % `LANES;
  wire [31:0] used = {{(32 - `CONTROL_WIDTH) {1'b0}}, count};
  wire [31:0] next_block = number + `LANES;
  wire last_neuron = number + 1 >= used, last_block = next_block >= used;
  wire [`CROSSBAR_WIDTH-1:0] word = crossbar[at];
  wire [SLOT_BITS-1:0] due = now + word[`CROSSBAR_DELAY];
  wire [BLOCK_BITS+SLOT_BITS-1:0] own = {block[BLOCK_BITS-1:0], now};
  wire [BLOCK_BITS+SLOT_BITS-1:0] row = phase == RECEIVE ? {word[`CROSSBAR_BLOCK], due} : own;
  wire spent = phase == CLEAR_SUMS || phase == UPDATE && (lane == `LANES - 1 || last_neuron);

`ifdef CROSSBAR_RECEPTOR
  wire [`CROSSBAR_RECEPTOR_BITS-1:0] receptor = word[`CROSSBAR_RECEPTOR];
`else
  wire receptor = 1'b0;
`endif

  wire [`RECEPTORS*`SUM_BITS-1:0] arrived;
  wire [`STATE_WIDTH-1:0] next_state;
  wire updating;
  asic_soma #(
      .KINDS(KINDS)
  ) soma (
      .clk(clk),
      .reset(reset),
      .valid(phase == UPDATE),
      .index(neuron),
      .sums(arrived),
      .state(states[neuron]),
      .neuron(neurons[neuron]),
      .busy(updating),
      .done(seen_valid),
      .done_index(seen_neuron),
      .next_state(next_state),
      .seen(seen)
  );

  wire spike_ready;
  wire [NEURON_BITS+`VALUE_BITS-1:0] spike = queue[head[NEURON_BITS-1:0]];
  asic_sender sender (
      .clk(clk),
      .reset(reset),
      .cfg_write(cfg_write),
      .cfg_table(cfg_table),
      .cfg_index(cfg_index),
      .cfg_data(cfg_data),
      .spike_valid(head != tail),
      .spike_ready(spike_ready),
      .spike_source(spike[`VALUE_BITS+:NEURON_BITS]),
      .spike_value(spike[`VALUE_BITS-1:0]),
      .out_valid(out_valid),
      .out_ready(out_ready),
      .out_core(out_core),
      .out_axon(out_axon),
      .out_value(out_value)
  );

  assign in_ready = phase == IDLE;
  assign busy = phase != IDLE || head != tail || out_valid;

  // Sums wrap, so the order in which packets arrive does not matter.
  function [ROW-1:0] added(input [ROW-1:0] old, input [`LANES*`WEIGHT_BITS-1:0] weights,
                           input signed [`VALUE_BITS-1:0] factor, input [4:0] shift);
    integer k;
    reg signed [31:0] product;
    for (k = 0; k < `LANES; k = k + 1) begin
      product = $signed(weights[k*`WEIGHT_BITS+:`WEIGHT_BITS]) * factor;
      added[k*`SUM_BITS+:`SUM_BITS] =
          old[k*`SUM_BITS+:`SUM_BITS] + (product[`SUM_BITS-1:0] << shift);
    end
  endfunction

  genvar r;
  generate
    for (r = 0; r < `RECEPTORS; r = r + 1) begin : receptors
      // For each block of neurons, a ring with a slot for each tick to come.
      reg [ROW-1:0] sums[0:(1<<(BLOCK_BITS+SLOT_BITS))-1];
      wire [ROW-1:0] own_sums = sums[own];
      assign arrived[r*`SUM_BITS+:`SUM_BITS] = own_sums[lane*`SUM_BITS+:`SUM_BITS];
      always @(posedge clk)
        if (phase == RECEIVE && receptor == r || spent)
          sums[row] <= spent ? {ROW{1'b0}}
              : added(sums[row], word[`CROSSBAR_WEIGHTS], value, word[`CROSSBAR_SHIFT]);
    end
  endgenerate

  always @(posedge clk) begin
    if (cfg_write) begin
      if (cfg_table == `CONTROL_TABLE) count <= cfg_data[`CONTROL_COUNT];
      if (cfg_table == `NEURONS_TABLE)
        neurons[cfg_index[NEURON_BITS-1:0]] <= cfg_data[`NEURONS_WIDTH-1:0];
      if (cfg_table == `AXONS_TABLE)
        axons[cfg_index[`AXONS_INDEX_BITS-1:0]] <= cfg_data[`AXONS_WIDTH-1:0];
      if (cfg_table == `CROSSBAR_TABLE)
        crossbar[cfg_index[`CROSSBAR_INDEX_BITS-1:0]] <= cfg_data[`CROSSBAR_WIDTH-1:0];
    end
    if (seen_valid || phase == CLEAR_STATES)
      states[seen_valid ? seen_neuron : neuron] <= seen_valid ? next_state : {`STATE_WIDTH{1'b0}};
    if (seen_valid && seen[`VALUE_BITS-1:0] != 0) begin
      queue[tail[NEURON_BITS-1:0]] <= {seen_neuron, seen[`VALUE_BITS-1:0]};
      tail <= tail + 1'b1;
    end
    if (head != tail && spike_ready) head <= head + 1'b1;

    case (phase)
      IDLE:
      if (clear) phase <= CLEAR_STATES;
      else if (tick) begin
        phase <= UPDATE;
        now <= now + 1'b1;
        {head, tail} <= 0;
      end else if (in_valid) begin
        phase <= RECEIVE;
        at <= axons[in_axon];
        value <= in_value;
      end
      CLEAR_STATES: begin
        neuron <= last_neuron ? {NEURON_BITS{1'b0}} : neuron + 1'b1;
        now <= 0;
        if (last_neuron) phase <= CLEAR_SUMS;
      end
      CLEAR_SUMS: begin
        now <= now + 1'b1;
        if (&now) begin
          neuron <= last_block ? {NEURON_BITS{1'b0}} : next_block[NEURON_BITS-1:0];
          if (last_block) phase <= IDLE;
        end
      end
      UPDATE: begin
        neuron <= last_neuron ? {NEURON_BITS{1'b0}} : neuron + 1'b1;
        if (last_neuron) phase <= DRAIN;
      end
      DRAIN: if (!updating) phase <= IDLE;
      default: begin
        at <= at + 1'b1;
        if (word[`CROSSBAR_LAST]) phase <= IDLE;
      end
    endcase
    if (reset) {phase, now, neuron, head, tail} <= 0;
  end
endmodule
