"""The built-in methods' definitions. `skewtune.pipelines.registry` names them."""
