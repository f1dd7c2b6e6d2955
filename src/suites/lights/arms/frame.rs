//! The plan of one frame under construction, with the buffers and dispatches that several arms use.

use crate::plan::{Contents, Draft, Init, Pass, PassBuilder, PlanContext, ResourceId, ResourceShape};
use crate::suites::lights::Visible;
use crate::suites::lights::constants::BINS;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::layout::{self, GridUniform, LightRecord, MASK_WORDS, ORDER_HEADER};
use crate::suites::lights::scene::{LightKind, Scene};
use crate::{Error, Result};

/// The first guess at how many elements a growing buffer needs for each cell. The harness plans again if a run
/// needs more.
const ENTRIES_PER_CELL: u32 = 4;

/// Builds the plan of one arm for one scene and grid.
pub struct FramePlanner<'a> {
    pub plan: Draft,
    pub grid: &'a Grid,
    pub context: &'a PlanContext,
    /// The form in which the visible set arrives.
    pub visible: Visible,
    /// The world-space table of point lights.
    pub points: ResourceId,
    /// The world-space table of spot lights.
    pub spots: ResourceId,
    scene: &'a Scene,
    /// The seed of the visible list's order.
    seed: u64,
    /// The arm's output buffers, once it has added them. Shading reads them.
    output: Option<OutputBuffers>,
}

/// The output buffers of Format A.
#[derive(Clone, Copy)]
pub struct ListBuffers {
    /// For each cell, its counts and its offset into `list`.
    pub cells: ResourceId,
    /// The ids of every cell. The first word is the allocator, which the arm must clear.
    pub list: ResourceId,
}

/// The output buffers of Format B.
#[derive(Clone, Copy)]
pub struct TileBuffers {
    /// A header, and then the visible lights by rank.
    pub order: ResourceId,
    /// The least and the greatest rank in each depth bin.
    pub bins: ResourceId,
    /// A mask of ranks for each tile.
    pub tiles: ResourceId,
}

impl ListBuffers {
    /// Each buffer with the name under which kernels bind it.
    pub fn named(self) -> Vec<(&'static str, ResourceId)> {
        vec![("cells", self.cells), ("list", self.list)]
    }
}

impl TileBuffers {
    /// Each buffer with the name under which kernels bind it.
    pub fn named(self) -> Vec<(&'static str, ResourceId)> {
        vec![("order", self.order), ("bins", self.bins), ("tiles", self.tiles)]
    }
}

/// The buffers that the prepass writes, as `sorted.glsl` declares them. Both hold the visible lights in order
/// of type and id.
#[derive(Clone, Copy)]
pub struct PrepassOutputs {
    /// The counts, and then each light's box of cells.
    pub sorted: ResourceId,
    /// Each light's record in view space.
    pub lights: ResourceId,
}

#[derive(Clone, Copy)]
enum OutputBuffers {
    Lists(ListBuffers),
    Tiles(TileBuffers),
}

impl<'a> FramePlanner<'a> {
    pub fn new(
        grid: &'a Grid,
        scene: &'a Scene,
        visible: Visible,
        seed: u64,
        context: &'a PlanContext,
    ) -> Self {
        let mut plan = Draft::default();
        let (points, spots) = layout::light_tables(scene);
        let points = plan.input("points", &points);
        let spots = plan.input("spots", &spots);
        Self { plan, grid, context, visible, points, spots, scene, seed, output: None }
    }

    /// The number of lights in the tables. How many of them are visible is known only on the GPU.
    pub fn light_count(&self) -> u32 {
        self.scene.lights().len() as u32
    }

    /// The number of lights to size buffers and dispatches for, which is at least 1.
    pub fn light_capacity(&self) -> u32 {
        self.light_count().max(1)
    }

    /// The number of rows in the table of points, spots or decals.
    pub fn count(&self, kind: LightKind) -> u32 {
        self.scene.slots(kind).len() as u32
    }

    /// The value of `mask_words` in the uniform block `grid`.
    pub fn mask_words(&self) -> u32 {
        layout::mask_words(self.scene)
    }

    pub fn has_decals(&self) -> bool {
        !self.scene.decals().is_empty()
    }

    /// Adds the world-space table of decals.
    pub fn add_decal_table(&mut self) -> ResourceId {
        self.plan.input("decals", &layout::decal_table(self.scene))
    }

    /// Adds the uniform block `grid`, or returns it if the plan already has it.
    pub fn add_grid_block(&mut self) -> ResourceId {
        self.plan.uniform("grid", &GridUniform::new(self.grid, self.scene))
    }

    /// Skips an arm that is right only when no light is visible.
    pub fn require_no_visible_lights(&self) -> Result<()> {
        if self.scene.visible_lights().next().is_some() {
            return Err(Error::Unsupported("this ablation is right only at zero lights".into()));
        }
        Ok(())
    }

    /// Starts a dispatch with `grid` bound.
    pub fn pass(&mut self, kernel: &str) -> PassBuilder<'_> {
        let grid = self.add_grid_block();
        self.plan.pass(kernel).read("grid", grid)
    }

    /// Starts a dispatch with `grid`, `points` and `spots` bound.
    pub fn pass_with_tables(&mut self, kernel: &str) -> PassBuilder<'_> {
        let points = self.points;
        let spots = self.spots;
        self.pass(kernel).read("points", points).read("spots", spots)
    }

    /// Starts a dispatch with `grid`, `sorted` and `lights` bound.
    pub fn pass_after_prepass(&mut self, prepass: PrepassOutputs, kernel: &str) -> PassBuilder<'_> {
        self.pass(kernel).read("sorted", prepass.sorted).read("lights", prepass.lights)
    }

    /// Adds the visible set as a count followed by shuffled entries.
    pub fn add_visible_list(&mut self) -> ResourceId {
        self.plan.input("visible", &layout::visible_list(self.scene, self.seed))
    }

    /// Adds the visible set as [`MASK_WORDS`] words with a bit for each slot. If the set arrives as a list,
    /// this adds a dispatch that sets the bits, and a later dispatch must clear them for the next frame.
    pub fn add_visible_mask(&mut self) -> ResourceId {
        if self.visible == Visible::Bits {
            return self.plan.input("visible", &layout::visible_bits(self.scene));
        }
        let list = self.add_visible_list();
        let slot_count = (self.light_count() + self.count(LightKind::Decal)).max(1);
        let marks = self.plan.zeroed::<u32>("marks", MASK_WORDS as u64);
        self.pass("lights/prepass_mark")
            .read("visible", list)
            .write("marks", marks)
            .threads([slot_count, 1, 1]);
        marks
    }

    /// Adds a dispatch that empties the mask for the next frame, if the mask was made from a list. The clear
    /// goes right after the last dispatch that uses the mask. Nothing waits for the clear, so it runs alongside
    /// the dispatch that follows it.
    pub fn clear_visible_mask(&mut self, marks: ResourceId) {
        if self.visible == Visible::Bits {
            return;
        }
        let uses_mask = |pass: &Pass| pass.bindings.iter().any(|binding| binding.view.resource == marks);
        let after_last_use = self.plan.timed.iter().rposition(uses_mask).map_or(0, |last| last + 1);
        self.plan
            .pass("lights/depth_clear")
            .write("tiles", marks)
            .folded(MASK_WORDS as u64);
        // Move the clear from the end of the plan to its place.
        self.plan.timed[after_last_use..].rotate_right(1);
    }

    /// Adds the prepass, which sorts the visible lights by type and id, and gives each a view-space record and
    /// a box of cells. It also zeroes the first word of `counter`.
    pub fn add_prepass(&mut self, counter: ResourceId) -> PrepassOutputs {
        let mask = self.add_visible_mask();
        let light_capacity = self.light_capacity();
        let sorted = self.plan.scratch::<[u32; 2]>("sorted", 1 + u64::from(light_capacity));
        let lights = self.plan.scratch::<LightRecord>("lights", light_capacity.into());

        let last_pass = match self.visible {
            Visible::Bits => self.pass_with_tables("lights/prepass_bits").read("visible", mask),
            Visible::List => {
                let places = self.plan.scratch::<[u32; 2]>("places", MASK_WORDS as u64);
                self.plan
                    .pass("lights/prepass_compact")
                    .write("marks", mask)
                    .write("places", places)
                    .groups([1; 3]);
                self.pass_with_tables("lights/prepass_lights").read("places", places)
            }
        };
        last_pass
            .write("sorted", sorted)
            .write("lights", lights)
            .write("counter", counter)
            .threads([light_capacity, 1, 1]);
        PrepassOutputs { sorted, lights }
    }

    /// Adds a buffer of a header and then elements, whose number is not known in advance. The arm counts the
    /// elements that it needs in the first word, and the harness grows the buffer to fit.
    pub fn add_growing_buffer(&mut self, name: &str, header_words: u64, element_words: u64) -> ResourceId {
        let first_guess = self.grid.cell_count() as u32 * ENTRIES_PER_CELL;
        let room = self.context.capacity(name, first_guess).max(1);
        let buffer = self.plan.scratch::<u32>(name, header_words + u64::from(room) * element_words);
        self.plan.capacity(name, room, buffer, 0);
        buffer
    }

    /// Adds the arm's output buffers for Format A.
    pub fn add_list_outputs(&mut self) -> ListBuffers {
        let cells = self.plan.output::<[u32; 2]>("cells", self.grid.cell_count() as u64);
        let list = self.add_growing_buffer("list", 1, 1);
        let lists = ListBuffers { cells, list: self.plan.read_back(list) };
        self.output = Some(OutputBuffers::Lists(lists));
        lists
    }

    /// Adds the arm's output buffers for Format B.
    pub fn add_tile_outputs(&mut self) -> TileBuffers {
        let light_capacity = u64::from(self.light_capacity());
        let mask_words = self.grid.tile_count() as u64 * light_capacity.div_ceil(32);
        let tiles = TileBuffers {
            order: self.plan.output::<u32>("order", ORDER_HEADER as u64 + light_capacity),
            bins: self.plan.output::<[u32; 2]>("bins", BINS as u64),
            tiles: self.plan.output::<u32>("tiles", mask_words),
        };
        self.output = Some(OutputBuffers::Tiles(tiles));
        tiles
    }

    /// Adds a dispatch that shades every pixel from the arm's output, and divides the plan into the phases `build`
    /// and `shade`. `depths` is the G-buffer, and `budget` is the most lights that a pixel takes from Format B.
    pub fn add_shading(&mut self, depths: Contents, budget: u32) {
        let build_pass_count = self.plan.timed.len();
        let pixels = self.grid.resolution.pixels();
        let depths_shape = ResourceShape::Buffer { bytes: depths.len() as u64 };
        let depths = self.plan.add("depths", depths_shape, Init::Data(depths));
        let image = self.plan.output::<[u16; 4]>("image", pixels.element_product().into());

        let pass = match self.output.expect("every arm adds its output buffers") {
            OutputBuffers::Lists(ListBuffers { cells, list }) => self
                .pass_with_tables("lights/shade_lists")
                .read("cells", cells)
                .read("list", list),
            OutputBuffers::Tiles(TileBuffers { order, bins, tiles }) => self
                .pass_with_tables("lights/shade_tiles")
                .uniform("budget", &budget)
                .read("order", order)
                .read("bins", bins)
                .read("tiles", tiles),
        };
        pass.read("depths", depths)
            .write("image", image)
            .threads(pixels.extend(1).into());

        for (index, pass) in self.plan.timed.iter_mut().enumerate() {
            let phase = if index < build_pass_count { "build" } else { "shade" };
            pass.phase = Some(phase.into());
        }
    }
}
