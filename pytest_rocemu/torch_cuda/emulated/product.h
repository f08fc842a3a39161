// out = left @ right. A thread has ROWS results of one column, and a wave shares its rows of `left`.
struct Arguments {
  const T* left;  // Dense, with rows padded to a multiple of ROWS
  const Element* right;
  T* out;
  long batch_step, depth_step, column_step;
  long rows, depth, columns, row_groups, column_groups;
};

extern "C" __global__ __launch_bounds__(64) void NAME(Arguments a) {
  unsigned tile = blockIdx.x / unsigned(a.column_groups), batch = tile / unsigned(a.row_groups);
  long row = (tile - batch * a.row_groups) * ROWS;
  long column = (blockIdx.x - tile * a.column_groups) * 64 + threadIdx.x;
  if (column >= a.columns) return;
  auto* left = (const __attribute__((address_space(4))) T*)(a.left + tile * ROWS * a.depth);
  const Element* right = a.right + batch * a.batch_step + column * a.column_step;
  T sums[ROWS] = {};
  auto add = [&](long k, Element value) {
    for (int r = 0; r < ROWS; r++) sums[r] += left[r * a.depth + k] * convert<T>(value);
  };
  constexpr int RUN = 16 / sizeof(Element);
  struct Run { Element values[RUN]; };
  long k = 0;
  for (; a.depth_step == 1 && k + RUN <= a.depth; k += RUN) {
    Run run = *(const Run*)(right + k);
    for (int j = 0; j < RUN; j++) add(k + j, run.values[j]);
  }
  for (; k + 4 <= a.depth; k += 4)
    for (int j = 0; j < 4; j++) add(k + j, right[(k + j) * a.depth_step]);
  for (; k < a.depth; k++) add(k, right[k * a.depth_step]);
  for (int r = 0; r < ROWS; r++)
    if (row + r < a.rows) a.out[(batch * a.rows + row + r) * a.columns + column] = sums[r];
}
