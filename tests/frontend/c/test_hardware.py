"""The hardware that C gets: as good as that of MLIR, and as its pragmas ask."""

import pytest

import tepal
from tepal.driver.design import Design

TWIN = """
func.func @f(%a: memref<256xi32>, %b: memref<256xi32>) {
  affine.for %i = 0 to 256 {
    %x = affine.load %a[%i] : memref<256xi32>
    %y = arith.addi %x, %x : i32
    affine.store %y, %b[%i] : memref<256xi32>
  }
  return
}"""


@pytest.fixture
def build(load):
    return lambda text, **settings: Design.of(load(text, **settings))


def notes(design):
    return [f"{each.place.line}: {each.text}" for each in design.report.remarks]


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = 0; i < 256; i++) b[i] = a[i] + a[i];",
        "for (unsigned short i = 0; i != 256; i += 1) b[i] = a[i] + a[i];",
        "for (int i = 0; i < sizeof(int) * 64; i++) b[i] = a[i] + a[i];",
        "for (int n = 256; n--; a++) *b++ = *a + *a;",
        "for (const int *end = a + 256; a < end; a++, b++) *b = *a + *a;",
        "int k = 0; for (int y = 0; y < 16; y++) for (int x = 0; x < 16; x++, k++) b[k] = a[k] + a[k];",
        "for (int t = 0; t < 256; t += 48)"
        "  for (int i = t; i < (t + 48 < 256 ? t + 48 : 256); i++) b[i] = a[i] + a[i];",
    ],
)
def test_a_loop_takes_the_cycles_of_its_mlir_twin(build, body):
    design = build(f"void f(const int a[256], int b[256]) {{ {body} }}", factor=4)
    assert design.estimate.cycles.total == tepal.compile(TWIN, factor=4).estimate.cycles.total


def test_a_loop_goes_by_its_label_and_by_its_variable(build):
    source = "void f(int a[64]) { scale: for (int i = 0; i < 64; i++) a[i] *= 3; }"
    for name in ("scale", "i"):
        design = build(source, loops={name: 2})
        assert design.report.loops[0].lanes == 2 and "scale x2" in str(design.report)


def test_pragmas_shape_the_hardware(build):
    design = build("""#define LANES (1 + 1)
        #define HLS(text) _Pragma(#text)
        void f(const short x[64], short h[4], int y[64], int z[32]) {
          #pragma HLS ARRAY_PARTITION variable=h type=complete
          #pragma HLS array_partition variable=z cyclic \\
                  factor=4
          for (int n = 0; n < 60; n++) {
            HLS(HLS pipeline II=2)
            int sum = 0;
            for (int k = 0; k < 4; k++) { if (h[k] == 0) break; sum += x[n + k] * h[k]; }
            y[n] = sum;
          }
          for (int i = 0; i < 32; i++) {
            #pragma HLS unroll factor=LANES
            z[i] += i;
          }
        #if 0
          #pragma HLS nonsense
        #endif
        }""")
    loops, banks = design.report.loops, {each.name: each.banks for each in design.report.arrays}
    assert (loops[-2].interval, loops[-1].lanes, list(banks["z"])) == (2, 2, [4])
    assert not [each for each in notes(design) if "not honoured" in each]
    result = design.simulate()
    assert result.match and result.standards == ["reference", "native"]


def test_a_pragma_that_is_not_honoured_is_named_in_the_report(build):
    design = build("""float f(float a[64], int n) {
          #pragma HLS interface m_axi port=a
          #pragma HLS array_partition variable=a block factor=2
          float sum = 0;
          for (int i = 0; i < 64; i++) {
            #pragma HLS pipeline II=1
            sum += a[i];
          }
          for (int i = 0; i < n; i++) {
            #pragma HLS unroll
            a[i] = sum;
          }
          return sum;
        }
        #pragma HLS inline""")
    refused = [each for each in notes(design) if "not honoured" in each]
    assert [each.split(":")[0] for each in refused] == ["2", "3", "6", "10", "15"]
    assert f"the least is {design.report.loops[0].interval}" in refused[2]


MIXER = """
static void mix(unsigned v[32], unsigned key) {{
  {pragma}
  for (int i = 0; i < 32; i++) {{
    unsigned x = v[i] + key;
    x ^= x << (key & 7); x += x >> (x & 15); x ^= x << (x >> 28); x -= key >> (x & 31);
    v[i] = x + (x << 5);
  }}
}}
void f(unsigned v[32], unsigned key) {{
  mix(v, key); v[0] ^= v[31];
  for (int round = 0; round < 2; round++) {{ mix(v, v[round]); v[1] += v[30]; }}
  if (key & 1) mix(v, v[2]);
  v[3] -= v[29]; mix(v, v[3]);
}}"""


def test_a_function_is_built_once_where_copies_are_larger_and_no_faster(build):
    shared, copied = (build(MIXER.format(pragma=each)) for each in ("", "#pragma HLS inline"))
    assert "2: mix is built once, for 4 calls" in notes(shared) and "built once" not in str(copied.report)
    assert shared.estimate.area["ecp5"].lut < 0.6 * copied.estimate.area["ecp5"].lut
    assert shared.simulate().match


def test_a_function_in_a_pipeline_is_copied_unless_a_pragma_forbids(build):
    source = """static int step(int x) {{\n{}\n return (x * 5 >> 2) + (x & 9 ? x << 3 : x >> 1); }}
        void f(int a[32], int b[32]) {{ for (int i = 0; i < 32; i++) b[i] = step(a[i]) + step(i); }}"""
    assert build(source.format("")).estimate.cycles.total < 45
    assert "1: step is built once, for 2 calls" in notes(build(source.format("#pragma HLS inline off")))


def test_a_search_that_falls_back_is_one_pipeline(build):
    design = build("""int f(const char word[4], const int back[4], const char text[256]) {
          int q = 0, found = 0;
          scan: for (int i = 0; i < 256; i++) {
            retreat: while (q > 0 && word[q] != text[i]) q = back[q];
            q += word[q] == text[i];
            if (q == 4) { found++; q = back[3]; }
          }
          return found;
        }""")
    result = design.simulate({"word": [*b"abac"], "back": [0, 0, 0, 1], "text": [*b"xabacxab"] * 32})
    assert result.match and result.cycles < 4 * 256 and "scan, retreat" in str(design.report)
