"""A generator in the style of IREE's. `--operation` may spoil the result on purpose."""

import argparse
import re
from pathlib import Path

VIEW = "!hal.buffer_view"
# For each kind: the types of the inputs and of the result, the body, and the judge's sizes.
KINDS = {
    "matmul": (
        ["tensor<20x36xf16>", "tensor<36x24xf16>"],
        "tensor<20x24xf32>",
        "linalg.matmul ins(%x0, %x1 : {0}, {1}) outs(%zeros : {result}) -> {result}",
        "20 36 24 0:i32",
    ),
    "conv2d": (
        ["tensor<1x2x9x8xf32>", "tensor<3x2x2x3xf32>"],
        "tensor<1x3x4x4xf32>",
        "linalg.conv_2d_nchw_fchw {{strides = dense<[2, 1]> : tensor<2xi64>, dilations = "
        "dense<[1, 2]> : tensor<2xi64>}} ins(%x0, %x1 : {0}, {1}) outs(%zeros : {result}) "
        "-> {result}",
        "1 2 9 8 3 2 3 2 1 1 2",
    ),
}


def functions(kind, operation):
    inputs, result, body, _ = KINDS[kind]
    return f"""
    func.func @work(%x0: {inputs[0]}, %x1: {inputs[1]}) -> {result} {{
      %zeros = arith.constant dense<0.0> : {result}
      %y = {body.format(*inputs, result=result)}
      %little = arith.constant dense<0.25> : {result}
      %z = arith.{operation} %y, %{"little" if operation == "subf" else "zeros"} : {result}
      return %z : {result}
    }}"""


def calls(kind):
    inputs, _, _, sizes = KINDS[kind]
    maker = f"{kind}_test.generate_random_{'matrix' if kind == 'matmul' else 'tensor'}"
    judge, lines = f"{kind}_test.check_{kind}_results", []

    def constants(words):
        types = [word.partition(":")[2] or "i64" for word in words]
        names = [f"%c{len(lines) + place}" for place in range(len(words))]
        for name, word, type_name in zip(names, words, types, strict=True):
            lines.append(f"{name} = arith.constant {word.partition(':')[0]} : {type_name}")
        return ", ".join(names), ", ".join(types)

    for number, tensor in enumerate(inputs):
        *shape, element = re.findall(r"[^x<>]+", tensor)[1:]
        (names, types), (seed, _) = constants(shape), constants([f"{number + 2}:i32"])
        making = f"(!hal.device, {types}, i32, i32) -> {VIEW}"
        lines.append(f"%e{number} = hal.element_type<{element}> : i32")
        lines.append(f"%x{number} = call @{maker}(%device, {names}, %e{number}, {seed}) : {making}")
    names, types = constants(sizes.split())
    judging, working = f"(!hal.device, {types}{f', {VIEW}' * 4})", f"({VIEW}, {VIEW}) -> {VIEW}"
    body = "\n".join(lines)
    return f"""
    module @calls {{
      func.func private @{maker}{making}
      func.func private @{judge}{judging}
      func.func private @module.work{working}
      func.func @small() {{
        %first = arith.constant 0 : index
        %device = hal.devices.get %first : !hal.device
        {body}
        %none = util.null : {VIEW}
        %y = call @module.work(%x0, %x1) : {working}
        call @{judge}(%device, {names}, %x0, %x1, %none, %y) : {judging} -> ()
        return
      }}
    }}"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--operation", default="addf")
    for output in (*KINDS, "calls"):
        parser.add_argument(f"--output_{output}_mlir", dest=output, type=Path)
    options = vars(parser.parse_args())
    kind = next(kind for kind in KINDS if options[kind])
    options[kind].write_text(functions(kind, options["operation"]))
    options["calls"].write_text(calls(kind))
