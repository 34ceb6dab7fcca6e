# shellcheck shell=bash
# The settings of your site. Every job script reads this file on its compute node. Source it
# yourself before you build and before you submit.

# The modules that hsde is built with, for instance:
# module load gcc openmpi hdf5-parallel petsc cmake

# sbatch reads these when you submit.
# export SBATCH_ACCOUNT=my_project
# export SBATCH_PARTITION=compute

HSDE_PROGRAM=${HSDE_PROGRAM:-$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")/build/bin/hsde}

# One of `srun --mpi=list`, or empty for the site's default, which is right for Cray's MPI. Open MPI
# needs pmix. Intel MPI and MPICH need pmi2; Intel's also needs I_MPI_PMI_LIBRARY=.../libpmi2.so.
if [[ ! -v HSDE_SRUN_MPI ]]; then
  case $(ldd "$HSDE_PROGRAM" 2>/dev/null || true) in
    *libopen-pal*) HSDE_SRUN_MPI=pmix ;;
    */cray/* | *libmpi_cray*) HSDE_SRUN_MPI= ;;
    *libmpich* | *libmpi.so.12*) HSDE_SRUN_MPI=pmi2 ;;
    *) HSDE_SRUN_MPI= ;;
  esac
fi

# How often many_nodes.sbatch may go back in the queue.
HSDE_MAX_REQUEUES=${HSDE_MAX_REQUEUES:-20}

# A rank is one thread.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# hsde_launch [SRUN_OPTION...] COMMAND...
# Unlike mpirun, srun lets SLURM's warning signal reach every rank. If a rank dies, --wait ends the
# others. A site's KillOnBadExit is turned off: it would also strike at a stop, and hide its code.
hsde_launch() {
  srun ${HSDE_SRUN_MPI:+"--mpi=$HSDE_SRUN_MPI"} --kill-on-bad-exit=0 --wait=60 "$@"
}
