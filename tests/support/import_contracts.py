"""An import-linter contract for the cycles that its `acyclic_siblings` contract does not cover."""

from importlinter import Contract, ContractCheck, output


class AcyclicParentsContract(Contract):
    """No module imports an enclosing package whose `__init__.py` imports that module back."""

    def check(self, graph, verbose):
        cycles = [
            (module, *chain)
            for module in sorted(graph.modules)
            for imported in graph.find_modules_directly_imported_by(module)
            if module.startswith(f"{imported}.") or imported.startswith(f"{module}.")
            if (chain := graph.find_shortest_chain(imported, module))
        ]
        return ContractCheck(kept=not cycles, metadata={"cycles": cycles})

    def render_broken_contract(self, check):
        for cycle in check.metadata["cycles"]:
            output.print_error(" -> ".join(cycle))
