window.benchVerdicts = {"profiles":{},"categories":{},"layouts":[]};
