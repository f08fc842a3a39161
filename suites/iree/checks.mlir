// Each kind of check, and control flow between the host and the GPU.

func.func @integers_wrap() {
  %a = util.unfoldable_constant dense<[127, -128, 64, 1]> : tensor<4xi8>
  %twice = arith.addi %a, %a : tensor<4xi8>
  check.expect_eq_const(%twice, dense<[-2, 0, -128, 2]> : tensor<4xi8>) : tensor<4xi8>
  return
}

func.func @square_roots() {
  %a = util.unfoldable_constant dense<[0.0, 2.0, 9.0, 0x7F800000]> : tensor<4xf32>
  %roots = math.sqrt %a : tensor<4xf32>
  check.expect_almost_eq_const(%roots, dense<[0.0, 1.41421, 3.0, 0x7F800000]> : tensor<4xf32>)
      : tensor<4xf32>
  return
}

func.func @negation_keeps_the_sign_of_zero() {
  %a = util.unfoldable_constant dense<[0.0, -0.0, 1.5, -2.0]> : tensor<4xf16>
  %negated = arith.negf %a : tensor<4xf16>
  check.expect_eq_const(%negated, dense<[-0.0, 0.0, -1.5, 2.0]> : tensor<4xf16>) : tensor<4xf16>
  return
}

func.func @odd_numbers_have_a_low_bit() {
  %odd = util.unfoldable_constant dense<[1, 3, -5, 2147483647]> : tensor<4xi32>
  %one = util.unfoldable_constant dense<1> : tensor<4xi32>
  %bits = arith.andi %odd, %one : tensor<4xi32>
  check.expect_all_true(%bits) : tensor<4xi32>
  return
}

func.func @the_host_reads_elements() {
  %a = util.unfoldable_constant dense<[6, 7]> : tensor<2xi32>
  %b = util.unfoldable_constant dense<[6, 2]> : tensor<2xi32>
  %difference = arith.subi %a, %b : tensor<2xi32>
  %first = arith.constant 0 : index
  %second = arith.constant 1 : index
  %zero = tensor.extract %difference[%first] : tensor<2xi32>
  %five = tensor.extract %difference[%second] : tensor<2xi32>
  check.expect_false(%zero) : i32
  check.expect_true(%five) : i32
  return
}

func.func @a_host_loop_doubles_ten_times() {
  %start = util.unfoldable_constant dense<[1, 2, 3]> : tensor<3xi32>
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %count = util.unfoldable_constant 10 : index
  %end = scf.for %i = %first to %count step %step iter_args(%a = %start) -> tensor<3xi32> {
    %twice = arith.addi %a, %a : tensor<3xi32>
    scf.yield %twice : tensor<3xi32>
  }
  check.expect_eq_const(%end, dense<[1024, 2048, 3072]> : tensor<3xi32>) : tensor<3xi32>
  return
}

func.func @sizes_known_only_at_run_time() {
  %a = flow.tensor.dynamic_constant dense<[[1, -2, 3], [-4, 5, -6]]> : tensor<2x3xi32>
      -> tensor<?x?xi32>
  %squares = arith.muli %a, %a : tensor<?x?xi32>
  %sized = tensor.cast %squares : tensor<?x?xi32> to tensor<2x3xi32>
  check.expect_eq_const(%sized, dense<[[1, 4, 9], [16, 25, 36]]> : tensor<2x3xi32>)
      : tensor<2x3xi32>
  return
}
