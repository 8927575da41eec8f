"""The textbook fish tree: learn it, print it, and run the Python that it exports."""

import treegen

fish = {
    "no surfacing": [1, 1, 1, 0, 0],
    "flippers": [1, 1, 0, 1, 1],
    "fish": ["Y", "Y", "N", "N", "N"],
}

print(f"entropy {treegen.entropy(fish['fish']):.3f}")
model = treegen.train(fish, "fish", algorithm="id3")
print(model.to_dict())
for rule in treegen.extract_rules(model):
    print(rule)

generated = {}
exec(treegen.export(model, "python"), generated)
print(generated["predict"]({"no surfacing": 1, "flippers": 1}))
print(treegen.verify(model, "python", data=fish))
