<?xml version="1.0"?>
<note to="you">hello</note>
