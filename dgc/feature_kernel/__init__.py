"""Link prediction from vertex features (Xu, Ni and Zhu 2020, section 4)."""
