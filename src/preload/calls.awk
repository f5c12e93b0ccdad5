# Turns calls.txt into macro calls for hooks.c, given the preprocessed mpi.h first. A program may
# ask by name whether its MPI has a function, so the preload must define none that MPI lacks.
FNR == NR {
    for (rest = $0; match(rest, /PMPI_[A-Za-z_]+/); rest = substr(rest, RSTART + RLENGTH))
        declared[substr(rest, RSTART + 1, RLENGTH - 1)]
    next
}

/^[A-Z]/ {
    split($1, macro, /[()]/)
    more = macro[2] == "" ? "" : ", " macro[2]
    for (i = 2; i <= NF; i++) {
        name = "MPI_" $i
        if (name in declared)
            print macro[1] "(" name ", false" more ")"
        if ((name "_c") in declared)
            print macro[1] "(" name "_c, true" more ")"
        if (name in declared && macro[1] == "COLLECTIVE")
            print "FROM_FORTRAN(" tolower(name) ", " toupper(name) more ")"
    }
}
