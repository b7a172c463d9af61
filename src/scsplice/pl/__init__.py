"""Plot. Every function takes ``ax=`` and ``show=``, and returns the axes that it drew on."""
