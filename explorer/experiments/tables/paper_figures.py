"""The papers' own figures, measured on NIST and NUANCE data. Nothing here is a result of ours.

S. Cumani, "Fast scoring of full posterior PLDA models", IEEE/ACM TASLP 23(11), 2015.
Z. Lei, Y. Wan, J. Luo and Y. Yang, "Mahalanobis metric scoring learned from weighted pairwise constraints in
i-vector speaker recognition system", 2016.
"""

#: Cumani's Table I: cost per utterance, per set and per trial.
TABLE_I = {"plda-naive": ("M", "MS", "S³"), "plda": ("M", "MS", "S"), "fp": ("M³", "M²S", "S³")}

#: Cumani's Table II, for one utterance. It lists six settings; ``fp-gy`` and ``fp-ly`` follow from its appendix.
TABLE_II = {
    "fp": ("M³", "M²S", "S³"),
    "fp-g": ("M³", "M²S", "S³"),
    "fp-l": ("M³", "MS²", "S³"),
    "fp-gl": ("M²", "MS²", "S³"),
    "fp-y": ("M³", "M²S", "S"),
    "fp-gy": ("M³", "M²S", "S"),
    "fp-ly": ("M³", "MS", "S"),
    "fp-gly": ("M²", "MS", "S"),
}

#: Cumani's five conditions (NIST SRE 2010, female speakers), keyed by our nearest (enrolment, test) conditions.
CUMANI_CONDITIONS = {
    ("clean", "clean"): "1 (interviews, same microphone)",
    ("room", "room"): "2 (interviews, different microphones)",
    ("clean", "telephone"): "3 (interview against telephone)",
    ("clean", "room"): "4 (interview against microphone)",
    ("telephone", "telephone"): "5 (telephone, different numbers)",
}

#: Cumani's Table IV, for each of those conditions: EER in %, minDCF08 × 1000, minDCF10 × 1000.
TABLE_IV = {
    "plda": ((1.8, 68, 258), (2.6, 124, 460), (2.2, 103, 405), (1.1, 65, 303), (1.9, 105, 335)),
    "fp": ((1.7, 63, 254), (2.3, 114, 455), (2.1, 103, 402), (1.0, 60, 296), (2.0, 103, 347)),
    "fp-trained": ((1.6, 60, 253), (2.3, 112, 455), (2.0, 100, 396), (1.0, 59, 288), (2.0, 101, 344)),
}

#: Cumani's Table V, by duration and system, for each condition: EER in % and minDCF08 × 1000.
TABLE_V = {
    ("3:30", "plda"): ((9.8, 405), (12.4, 531), (11.3, 521), (11.1, 441), (10.6, 493)),
    ("3:30", "fp-y"): ((7.7, 331), (10.0, 482), (9.5, 504), (8.5, 388), (9.6, 481)),
    ("3:30", "fp-gly"): ((8.1, 366), (10.5, 511), (10.3, 544), (8.9, 406), (10.2, 503)),
    ("3:30", "fp"): ((7.6, 327), (9.8, 474), (9.3, 498), (8.3, 382), (9.7, 475)),
    ("10:30", "plda"): ((7.0, 317), (9.0, 431), (8.6, 429), (6.6, 318), (7.6, 390)),
    ("10:30", "fp-y"): ((5.8, 277), (7.8, 394), (7.5, 416), (5.7, 288), (7.3, 377)),
    ("10:30", "fp-gly"): ((6.5, 305), (8.4, 423), (8.1, 438), (6.0, 311), (7.4, 386)),
    ("10:30", "fp"): ((5.5, 278), (7.7, 388), (7.5, 417), (5.7, 285), (7.2, 373)),
    ("3:60", "plda"): ((7.0, 273), (9.1, 384), (7.8, 368), (7.3, 312), (6.7, 337)),
    ("3:60", "fp-y"): ((4.7, 232), (6.8, 330), (6.1, 346), (5.3, 256), (6.2, 324)),
    ("3:60", "fp-gly"): ((5.0, 244), (6.9, 352), (6.9, 375), (5.4, 271), (6.5, 333)),
    ("3:60", "fp"): ((4.7, 232), (6.7, 328), (6.2, 343), (5.2, 259), (6.2, 323)),
    ("10:60", "plda"): ((4.9, 211), (7.0, 318), (5.0, 283), (4.7, 227), (4.9, 265)),
    ("10:60", "fp-y"): ((4.2, 176), (5.8, 286), (4.9, 274), (3.8, 203), (4.8, 263)),
    ("10:60", "fp-gly"): ((4.2, 188), (6.0, 299), (4.9, 285), (4.0, 211), (4.8, 266)),
    ("10:60", "fp"): ((4.1, 176), (5.7, 283), (4.8, 271), (3.9, 200), (4.7, 260)),
    ("whole", "plda"): ((1.8, 68), (2.6, 124), (2.2, 103), (1.1, 65), (1.9, 105)),
    ("whole", "fp-y"): ((1.7, 64), (2.4, 115), (2.2, 103), (1.0, 61), (2.1, 104)),
    ("whole", "fp-gly"): ((1.6, 66), (2.3, 116), (2.0, 101), (1.0, 61), (2.0, 102)),
    ("whole", "fp"): ((1.7, 63), (2.3, 114), (2.1, 103), (1.0, 60), (2.0, 103)),
}

#: Cumani's Table VI, at M = 400 and S = 200: EER in %, minDCF08 × 1000, model size in KB, scoring time over PLDA's.
TABLE_VI = {"plda": (13.6, 612, 3.5, 1.0), "fp": (8.2, 421, 81.0, 22.0), "fp-gly": (7.7, 401, 5.1, 1.05)}

#: Lei's Tables 1 and 2 (NIST SRE 2008), by gender: EER in %, and minDCF08 unnormalised, a tenth of ours.
LEI_BY_GENDER = {
    "m": {
        "cosine-zt": (4.74, 0.027),
        "plda-channel": (4.28, 0.024),
        "sub-ml": (4.68, 0.023),
        "sub-ml-n": (4.47, 0.023),
        "wpcml-n": (4.16, 0.020),
    },
    "f": {
        "cosine-zt": (6.32, 0.033),
        "plda-channel": (5.10, 0.024),
        "sub-ml": (5.11, 0.023),
        "sub-ml-n": (5.00, 0.024),
        "wpcml-n": (4.75, 0.022),
    },
}

#: Lei's Table 3 (NIST 2014 i-vector challenge, evaluation subset): EER in % and normalised minDCF14.
LEI_TABLE_3 = {"plda-channel": (2.78, 0.287), "wpcml-n": (2.41, 0.262)}
