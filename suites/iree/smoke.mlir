// One short function, as the quickest sign that a target works.

func.func @scale_and_sum_rows() {
  %a = util.unfoldable_constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %weights = util.unfoldable_constant dense<[100.0, 10.0, 1.0]> : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %digits = linalg.matvec ins(%a, %weights : tensor<2x3xf32>, tensor<3xf32>)
      outs(%zeros : tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const(%digits, dense<[123.0, 456.0]> : tensor<2xf32>) : tensor<2xf32>
  return
}
