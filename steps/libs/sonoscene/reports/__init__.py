"""What people read: the results of a recipe, and the page of a survey."""
