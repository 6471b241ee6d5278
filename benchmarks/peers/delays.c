// A LIF layer with a delay for each synapse. Each spike adds its row to a ring of future sums.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INPUTS = 700, NEURONS = 512 };

// `places` holds delay * NEURONS + target for each synapse. `rows` is a power of two.
void layer(const float *weights, const uint32_t *places, const uint8_t *x, uint8_t *y, int batch,
           int steps, int rows) {
  size_t mask = (size_t)rows * NEURONS - 1;
  float *ring = malloc((mask + 1) * sizeof *ring), v[NEURONS];
  for (int sample = 0; sample < batch; sample++) {
    memset(ring, 0, (mask + 1) * sizeof *ring);
    memset(v, 0, sizeof v);
    for (int t = 0; t < steps; t++, x += INPUTS, y += NEURONS) {
      size_t now = (size_t)t * NEURONS & mask;
      for (int j = 0; j < INPUTS; j++)
        if (x[j])
          for (int i = j * NEURONS; i < (j + 1) * NEURONS; i++)
            ring[(now + places[i]) & mask] += weights[i];
      for (int i = 0; i < NEURONS; i++) {
        float next = 0.9f * v[i] + ring[now + i];
        y[i] = next > 1;
        v[i] = y[i] ? 0 : next;
        ring[now + i] = 0;
      }
    }
  }
  free(ring);
}
