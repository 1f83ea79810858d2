"""Every public function in these files is a tool. Its docstring is what the model sees."""
