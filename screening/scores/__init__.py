"""Tables of scores per image, from Markerlens or any other tool."""
