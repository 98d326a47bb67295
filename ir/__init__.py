"""The ops xDSL lacks, what each op computes, and located errors."""
