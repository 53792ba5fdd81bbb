"""The pytest plugin. `entry` is loaded in every test run; the rest only when the plugin is on."""
