// Builds the histograms that the host's grower asks for.

// A layer for each histogram.
KERNEL(ClearHistograms) {
    longlong2* const cells = (longlong2*)args.histograms[blockIdx.y];
    for (u64 cell = thread_number(); cell < args.cells; cell += thread_count()) cells[cell] = {0, 0};
}

// A layer for each pass.
KERNEL_WITH_BLOCKS(BuildHistograms, 1) {
    const Build build = item_of_block(args.builds, args.count);
    add_rows(args.bins, build, blockIdx.y, positions_of_block(build.span, args.rows_per_block));
}
