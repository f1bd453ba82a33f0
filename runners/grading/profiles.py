"""The dimensions that the `authoring-skill` profile adds to those of `generic`."""

AUTHORING_DIMENSIONS: tuple[str, ...] = (
    "generated_package",
    "resolved_skill_evidence",
    "engine_contract",
    "workflow_route_conformance",
    "authoring_lanes",
    "review_gate",
    "review_readiness",
)
