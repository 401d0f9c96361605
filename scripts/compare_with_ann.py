"""Give the spiking circuit and the layer f(Ax + Bx̂) the same routes, cues and contexts."""

import hipposim as hs

result = hs.compare(seeds=2, strengths=[0, 0.5, 1, 2], context_accuracies=[0.5, 1])
print(result.data.accuracy_by_strength.mean("seed").to_pandas().round(2))
print(f"The ANN saw each route {result.metrics['presentations.ann']:.0f} times; the circuit, once")
result.plot().savefig("compare_with_ann.png")
