"""Find the features that explain friendships in a club, and predict links for new members.

The data is synthetic: friendships depend on age and town, but not on height or shoe size.
"""

import numpy as np

import dgc

rng = np.random.default_rng(0)
club = dgc.generate(3000, 6, degree=30, mixing=0.1, degree_corrected=True)
members = {
    "id": np.arange(3000),
    "age": rng.normal(25 + 20 * (club.labels % 3), 5),
    "town": np.where(club.labels < 3, "Ayr", "Ely"),
    "height": rng.normal(170, 10, 3000),
    "shoe": rng.integers(36, 47, 3000),
}
summary = dgc.compress(club.graph)
memberships = dgc.memberships(club.graph, summary)
print(summary)
print(f"{(memberships.confidence < 0.9).sum()} members have a block probability below 0.9")

latent_features = dgc.latent_features(summary, members)
print(latent_features)
for column, fraction in latent_features.explained.items():
    print(f"  the blocks explain {fraction:4.0%} of {column}")

new_members = {
    "id": ["ann", "bo"],
    "age": [24, 67],
    "town": ["Ely", "Ayr"],
    "height": [165, None],
    "shoe": [38, 44],
}
kernel = dgc.fit_kernel(club.graph, members, summary)
top_links = kernel.best_links(new_members["id"], new_members, top=3)
for name, friends, probabilities in zip(new_members["id"], *top_links, strict=True):
    for friend, probability in zip(friends, probabilities, strict=True):
        description = (
            f"member {friend}, aged {members['age'][friend]:.0f}, of {members['town'][friend]}"
        )
        print(f"{name} and {description}: {probability:.0%}")
