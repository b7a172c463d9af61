"""Names under which data are stored, where more than one module needs them."""

# Modalities
RNA = "rna"
JUNCTIONS = "junctions"
BOUNDARIES = "boundaries"
TRANSCRIPTS = "transcripts"
SPLICING = "splicing"

# rna
TPM = "tpm"
COUNTS = "counts"
MRNA = "mrna"
TOTAL_MRNA = "total_mrna"
CENSUS_OUTLIER = "census_outlier"

# junctions.var
CONSTITUTIVE = "constitutive"
N_CONSTITUTIVE = "n_constitutive"

# splicing.layers
INCLUSION = "inclusion"
EXCLUSION = "exclusion"
PSI = "psi"
RELIABLE = "reliable"
ENOUGH_READS = "enough_reads"
COMPATIBLE = "compatible"

# splicing.var
GENE_ID = "gene_id"
GENE_NAME = "gene_name"
TRANSCRIPT_ID = "transcript_id"
INCLUSION_JUNCTIONS = "inclusion_junctions"
EXCLUSION_JUNCTIONS = "exclusion_junctions"
N_INCLUSION = "n_inclusion_junctions"
N_EXCLUSION = "n_exclusion_junctions"
ALL_JUNCTIONS = "all_junctions"
SEEN_TWICE = "seen_twice"
LOCUS = "locus"
NOVEL = "novel"
CONSEQUENCE = "consequence"
MICROEXON = "microexon"
EVENT_DESCRIPTION = (GENE_NAME, GENE_ID, "type", "chrom", "exon_start", "exon_end", "strand", LOCUS, NOVEL)

# splicing.obs
COVERAGE_RATE = "coverage_rate"
SIMULATED = "simulated"
PRE_MRNA = "pre_mrna_share"

# uns
UMI = "umi"
LONG_READS = "long_reads"
RECORDS = "scsplice"
JUNCTIONS_READ = "junctions_read"

EVENT_TYPES = ("SE", "MXE", "A5SS", "A3SS", "AFE", "ALE", "JUNC", "RI", "TX")
MODALITIES = ("excluded", "included", "middle", "bimodal", "multimodal", "undetermined")
