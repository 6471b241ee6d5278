// Loads the memory images through the chip's ports, plays stimulus.txt, and writes seen.txt.
//
// A line of the stimulus is "0 0 0" to clear, "1 0 0" to tick, or "2 WIRE VALUE" for a spike.
// A line of the result is "TICK CORE NEURON SEEN", the last in hexadecimal, for each spike, or
// with +states for each update. Ticks count from 0 through the whole run. "done CYCLES" ends it.
`include "asic_config.vh"

module testbench;
  reg clk = 0, reset = 1, cfg_write = 0, clear = 0, tick = 0, in_valid = 0, states = 0;
  reg [39:0] cfg_address = 0;
  reg [`DATA_WIDTH-1:0] cfg_data = 0;
  reg [`INPUT_FANOUT_INDEX_BITS-1:0] in_wire = 0;
  reg [`VALUE_BITS-1:0] in_value = 0;
  wire busy, in_ready;
  wire [`CORES-1:0] seen_valid;
  wire [`CORES*`NEURONS_INDEX_BITS-1:0] seen_neuron;
  wire [`CORES*`SEEN_WIDTH-1:0] seen;
  integer stimulus, result, command, source, value, k, ticks = -1;
  time start;

  asic_top chip (
      .clk(clk),
      .reset(reset),
      .cfg_write(cfg_write),
      .cfg_address(cfg_address),
      .cfg_data(cfg_data),
      .clear(clear),
      .tick(tick),
      .busy(busy),
      .in_valid(in_valid),
      .in_ready(in_ready),
      .in_wire(in_wire),
      .in_value(in_value),
      .seen_valid(seen_valid),
      .seen_neuron(seen_neuron),
      .seen(seen)
  );

  always #1 clk = !clk;

  always @(negedge clk)
    if (!reset && |seen_valid)
      for (k = 0; k < `CORES; k = k + 1)
        if (seen_valid[k] && (states || seen[k*`SEEN_WIDTH+:`OUTPUT_BITS] !== 0))
          $fdisplay(result, "%0d %0d %0d %h", ticks, k,
                    seen_neuron[k*`NEURONS_INDEX_BITS+:`NEURONS_INDEX_BITS],
                    seen[k*`SEEN_WIDTH+:`SEEN_WIDTH]);

  `include "images.vh"

  task write_image(input [39:0] base, input integer count);
    integer index;
    begin
      for (index = 0; index < count; index = index + 1) begin
        cfg_write = 1;
        cfg_address = base + {8'd0, index};
        cfg_data = image[index];
        @(negedge clk);
      end
      cfg_write = 0;
    end
  endtask

  initial begin
    states = $test$plusargs("states") != 0;
    stimulus = $fopen("stimulus.txt", "r");
    result = $fopen("seen.txt", "w");
    repeat (2) @(negedge clk);
    reset = 0;
    load_images;
    start = $time;
    while ($fscanf(stimulus, "%d %d %d", command, source, value) == 3) begin
      while (command == 2 ? !in_ready : busy) @(negedge clk);
      clear = command == 0;
      tick = command == 1;
      in_valid = command == 2;
      in_wire = source[`INPUT_FANOUT_INDEX_BITS-1:0];
      in_value = value[`VALUE_BITS-1:0];
      if (tick) ticks = ticks + 1;
      @(negedge clk);
      {clear, tick, in_valid} = 0;
    end
    while (busy) @(negedge clk);
    $fdisplay(result, "done %0d", ($time - start) / 2);
    $fclose(result);
    $finish;
  end
endmodule
