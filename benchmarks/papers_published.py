"""Published values, from Nourbakhsh's thesis (2014) and from Xu, Ni and Zhu's paper (2020)."""

#: Accuracy in % of two-phase and of single-phase dominant sets, and the reduced vertex count.
TABLE_3_1 = {
    "Iris": (84, 88, 75),
    "Pima": (60.42, 62.74, 32),
    "Haberman": (73.53, 73.20, 153),
    "Wine": (67.42, 71.35, 89),
    "Imox": (53.65, 77.08, 64),
    "Ecoli": (85.66, 91.54, 136),
    "Auto MPG": (81.91, 84.17, 132),
    "Biomed": (72.68, 80.93, 64),
    "Breast": (65.15, 95.46, 2),
    "Sonar": (53.37, 52.88, 69),
    "Glass": (46.26, 52.34, 71),
    "Ionosphere": (64.10, 70.09, 2),
}
#: For each epsilon, accuracy and compression in %.
TABLE_3_2 = {
    0.11: (92.97, 50.07),
    0.16: (88.87, 50.07),
    0.21: (87.41, 50.07),
    0.26: (77.45, 80.09),
    0.31: (65.45, 98.83),
    0.36: (65.15, 99.41),
    0.41: (65.15, 99.71),
    0.46: (65.15, 99.71),
    0.51: (65.15, 99.71),
    0.56: (64.86, 99.71),
    0.61: (64.86, 99.71),
    0.66: (65.15, 99.71),
    0.71: (65.15, 99.71),
    0.77: (64.86, 99.71),
}
#: AUC of graph compression, and the best of all four methods.
TABLE_4_1 = {"random": (0.50, 0.50), "unstructured": (0.81, 0.83), "structured": (0.84, 0.84)}
#: The values of n / k for the accuracies in TABLE_4_2.
COMPRESSION_FACTORS = (32, 16, 8, 4, 2, 1)
TABLE_4_2 = {
    "Iris": {
        "kernel-kmeans": (0.85, 0.85, 0.89, 0.90, 0.91, 0.91),
        "spectral": (0.85, 0.85, 0.89, 0.90, 0.89, 0.89),
    },
    "Wine": {
        "kernel-kmeans": (0.56, 0.72, 0.72, 0.72, 0.71, 0.73),
        "spectral": (0.71, 0.57, 0.71, 0.59, 0.57, 0.58),
    },
    "Haberman": {
        "kernel-kmeans": (0.65, 0.65, 0.65, 0.65, 0.65, 0.65),
        "spectral": (0.50, 0.73, 0.73, 0.71, 0.71, 0.64),
    },
    "Pima": {
        "kernel-kmeans": (0.78, 0.89, 0.81, 0.89, 0.89, 0.90),
        "spectral": (0.78, 0.89, 0.87, 0.89, 0.89, 0.91),
    },
    "BloodT": {
        "kernel-kmeans": (0.41, 0.40, 0.38, 0.39, 0.40, 0.39),
        "spectral": (0.41, 0.42, 0.40, 0.40, 0.40, 0.41),
    },
    "Imox": {
        "kernel-kmeans": (0.75, 0.88, 0.86, 0.87, 0.77, 0.78),
        "spectral": (0.75, 0.78, 0.78, 0.77, 0.79, 0.79),
    },
}
#: AUC of graph compression with k = 3, 5 and 7, and the best of any method and k.
TABLE_4_3 = {
    "Friend": (0.78, 0.80, 0.79, 0.84),
    "Ecoli proteins": (0.75, 0.84, 0.88, 0.88),
    "Yeast": (0.74, 0.80, 0.83, 0.89),
    "MIPS": (0.91, 0.94, 0.97, 0.97),
    "Friend Same Sex": (0.99, 0.99, 1.00, 1.00),
    "Friend Same Race": (0.99, 0.99, 1.00, 1.00),
    "Caltech": (0.78, 0.80, 0.81, 0.91),
    "Macaque": (0.77, 0.81, 0.83, 0.89),
    "Lesmis": (0.86, 0.90, 0.89, 0.90),
}
FIGURE_4_5 = ("S-Block", "Iris", "Digit", "Scop", "Wine")
#: Clusters detected, and accuracy in % of the appendix's method, k-means and the normalised cut.
TABLE_A_1_TOYS = {
    "Five Gaussians": (5, 99.8, 77, 100),
    "Two bananas": (2, 94, 75, 75),
    "Three close Gaussians": (3, 98, 98, 67),
    "Seven Gaussians": (7, 99.6, 73, 100),
}
TABLE_A_1_UCI = {
    "Wine": (3, 69, 60, 71),
    "Iris": (3, 86, 86, 90),
    "Ionosphere": (2, 70, 71, 68),
    "Pima": (2, 67, 66, 61),
    "Ecoli": (2, 94, 78, 76),
    "Soybean": (4, 78, 68, 82),
    "Liver": (2, 58, 55, 53),
    "Haberman": (2, 75, 52, 51),
    "Auto origin": (3, 74, 64, 70),
}
TABLE_A_1_NETWORKS = {
    "Karate": (2, 88),
    "Dolphins": (3, None),
    "Food": (6, None),
    "Collaboration": (8, None),
    "Jazz": (7, None),
}
#: The paper's Figure 4: the irregular and total pair counts of its Facebook graph.
FACEBOOK_PAIRS = (10_137, 66_066)
