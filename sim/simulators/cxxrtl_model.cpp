// A C interface to the model that Yosys wrote. With WAVES defined, it writes a VCD file.

#include <cstring>

#include <cxxrtl/cxxrtl.h>

// CXXRTL's own inlines a loop over the set bits at each use, which is slow to compile and to run.
template <size_t, size_t Bits> cxxrtl::value<1> parity(const cxxrtl::value<Bits> &word) {
  uint32_t folded = 0;
  for (uint32_t chunk : word.data) folded ^= chunk;
  return cxxrtl::value<1>{uint32_t(__builtin_parity(folded))};
}
#define reduce_xor parity

#include "design.cpp"

#ifdef WAVES
#include <cxxrtl/cxxrtl_vcd.h>
#include <fstream>
#endif

template <size_t Bits> uint32_t *chunks(cxxrtl::value<Bits> &port) { return port.data; }
template <size_t Bits> uint32_t *chunks(cxxrtl::wire<Bits> &port) { return port.curr.data; }

struct Model {
  cxxrtl_design::p_top top;
#ifdef WAVES
  cxxrtl::debug_items items;
  cxxrtl::vcd_writer vcd;
  std::ofstream file;
  uint64_t time = 0;
#endif

  explicit Model(const char *waves) {
#ifdef WAVES
    top.debug_info(&items, nullptr, "");
    file.open(waves);
    vcd.timescale(1, "ns");
    vcd.add_without_memories(items);
#endif
  }

  // Lets the logic settle. Returns whether one pass over it is always enough.
  bool settle() {
    bool one_pass = top.eval();
    if (top.commit() && !one_pass)
      top.step();
#ifdef WAVES
    vcd.sample(time += 5);
    file << vcd.buffer;
    vcd.buffer.clear();
    one_pass = false;
#endif
    return one_pass;
  }

  // A cycle in one pass, always at a rising edge. `look` sees the outputs as they were before that edge.
  template <class Look> void edge(Look look) {
    top.prev_p_clk.set(false);
    top.eval();
    look();
    top.commit();
  }

  bool tick() {
    top.p_clk.set(false);
    settle();
    top.p_clk.set(true);
    top.step();
    return settle();
  }
};

// The values of a port in each cycle of a burst.
struct Tape {
  char *port, *values;
  size_t size, driven;
};

extern "C" {

Model *model_open(const char *waves) { return new Model(waves); }

void model_close(Model *model) { delete model; }

void model_tick(Model *model) { model->tick(); }

// A port's value, in 32-bit chunks with the least significant first.
uint32_t *model_port(Model *model, int number) {
  auto &top = model->top;
  uint32_t *ports[] = {
#include "ports.inc"
  };
  return ports[number];
}

void model_burst(Model *model, int64_t cycles, const Tape *tapes, int count) {
  bool one_pass = false;
  for (int64_t cycle = 0; cycle < cycles; cycle++) {
    auto copy = [&](bool driven) {
      for (const Tape *tape = tapes; tape < tapes + count; tape++) {
        char *value = tape->values + cycle * tape->size;
        if (tape->driven == driven)
          memcpy(driven ? tape->port : value, driven ? value : tape->port, tape->size);
      }
    };
    copy(true);
    if (one_pass) {
      model->edge([&] { copy(false); });
    } else {
      copy(false);
      one_pass = model->tick();
    }
  }
  model->top.step();
}

// The number of edges after which `port` is high, or -1 after `limit` of them.
int64_t model_wait(Model *model, const uint32_t *port, int64_t limit) {
  auto &top = model->top;
  int64_t edges = 0;
  bool one_pass = false;
  for (; !one_pass && !*port && edges < limit; edges++)
    one_pass = model->tick();
  if (!*port && edges < limit) {
    for (; edges < limit; edges++) {
      bool high;
      model->edge([&] { high = *port; });
      if (high) {
        top.step();
        return edges;
      }
    }
    top.step();
  }
  return *port ? edges : -1;
}
}
