// Plain C, with clang's builtins in place of any header.

#define KERNEL __attribute__((amdgpu_kernel)) void

static unsigned global_id(void) {
  return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
         __builtin_amdgcn_workitem_id_x();
}

// Counts the points of a xorshift sequence that fall in a quarter circle.
KERNEL monte_carlo(unsigned long* states, unsigned* hits, int samples) {
  unsigned long state = states[global_id()];
  for (int i = 0; i < samples; ++i) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    unsigned long x = state >> 33, y = state & 0x7fffffff;
    hits[global_id()] += x * x + y * y < 1ul << 62;
  }
  states[global_id()] = state;
}

// From each word, of fewer than 16 letters, to `query`. A zero ends a word.
KERNEL edit_distance(const char (*words)[16], const char* query, unsigned char* distances) {
  const char* word = words[global_id()];
  unsigned char row[16];
  int length = 0;
  for (row[0] = 0; word[length]; ++length) row[length + 1] = length + 1;
  for (; *query; ++query) {
    int diagonal = row[0]++;
    for (int i = 1; i <= length; ++i) {
      int replace = diagonal + (word[i - 1] != *query);
      int insert_or_delete = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
      diagonal = row[i];
      row[i] = replace < insert_or_delete ? replace : insert_or_delete;
    }
  }
  distances[global_id()] = row[length];
}
